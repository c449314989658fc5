# frozen_string_literal: true

require 'json'
require 'open3'
require 'puppet/indirector/code'

module Puppet
  class Resource
    # Asks the bastion for the resources that other hosts export.
    class Bridge < Puppet::Indirector::Code
      def search(request)
        scope = request.options[:scope]
        ask(JSON.generate(type: request.key, filter: request.options[:filter])).map do |host, export|
          type, title = export.values_at('type', 'title')
          resource = Puppet::Parser::Resource.new(type, title, parameters: parameters(export), scope: scope)
          resource.tap { resource.collector_id = "#{host}|#{type}|#{title}" }
        end
      end

      private

      # The question goes on standard input, since it may hold a secret.
      def ask(question)
        (@answers ||= {})[question] ||= begin
          script = File.join(ENV.fetch('BRIDGE_JOB'), 'ask')
          answer, status = Open3.capture2('sh', '-c', 'set -- "$(cat)"; . "$0"', script, stdin_data: question)
          raise Puppet::Error, answer.strip unless status.success?

          JSON.parse(answer, max_nesting: false)
        end
      end

      def parameters(export)
        export['parameters'].compact.map do |name, value|
          Puppet::Parser::Resource::Param.new(name: name, value: rich(value))
        end
      end

      def rich(value)
        return value.map { |item| rich(item) } if value.is_a?(Array)
        return value unless value.is_a?(Hash)

        values = value.transform_values { |item| rich(item) }
        return values unless values.key?('__bridge_sensitive')

        Puppet::Pops::Types::PSensitiveType::Sensitive.new(values['__bridge_sensitive'])
      end
    end
  end
end
