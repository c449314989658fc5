# frozen_string_literal: true

require 'json'
require 'puppet/indirector/code'

module Puppet
  class Resource
    class Catalog
      # Adds the facts, the classes and the exports to the job's report, after a NUL.
      class Bridge < Puppet::Indirector::Code
        SENSITIVE = Puppet::Pops::Types::PSensitiveType::Sensitive
        JOB = ENV.fetch('BRIDGE_JOB')
        SETTINGS = JSON.parse(File.read("#{JOB}/exports.json"))

        # Lets the collectors of ignored types find nothing, not even the host's own exports.
        module Ignoring
          def evaluate
            (SETTINGS['ignored'] & ['*', @type.downcase]).empty? && super
          end
        end
        Puppet::Pops::Evaluator::Collectors::ExportedCollector.prepend(Ignoring)

        def find(_request); end

        def save(request)
          text = JSON.generate(compiled(request.instance, request.options[:use_node]), max_nesting: false)
          process = Process.pid
          at_exit { File.write("#{JOB}/report", "\0#{text}", mode: 'ab') if Process.pid == process }
          exit 0 if SETTINGS['compile_only']
        end

        private

        def compiled(catalog, node)
          { noop: Puppet[:noop], facts: plain(node.facts&.values || {}), classes: catalog.classes - ['settings'],
            exports: catalog.resources.select(&:exported).map { |resource| export(resource) } }
        end

        def export(resource)
          { type: resource.type, title: resource.title.to_s, tags: resource.tags.to_a,
            parameters: plain(parameters(resource)) }
        end

        def parameters(resource)
          values = resource.to_hash.reject { |name, value| name == resource.send(:namevar) && value == resource.title }
          resource.sensitive_parameters.each { |name| values[name] &&= SENSITIVE.new(values[name]) }
          values
        end

        # Gives a value as PuppetDB would give it back: with keys in PostgreSQL's
        # order, and as text if JSON has no such type. Sensitive ones are marked.
        def plain(value)
          case value
          when Hash then sorted(value).transform_values { |item| plain(item) }
          when Array then value.map { |item| plain(item) }
          when SENSITIVE then { '__bridge_sensitive' => plain(value.unwrap) }
          when Puppet::Resource then value.to_s
          else Puppet::Pops::Serialization::ToStringifiedConverter.convert(text(value)).then { |v| finite(v) }
          end
        end

        # Ruby marks some text as binary, such as the host's name and addresses, and
        # Puppet would give that in Base64. A master got its facts as UTF-8.
        def text(value)
          return value unless value.is_a?(String) && value.encoding == Encoding::BINARY

          utf8 = value.dup.force_encoding('UTF-8')
          utf8.valid_encoding? ? utf8 : value
        end

        def sorted(hash)
          hash.transform_keys { |key| plain(key).to_s }.sort_by { |key, _| [key.bytesize, key] }.to_h
        end

        def finite(value)
          value.is_a?(Float) && !value.finite? ? value.to_s : value
        end
      end
    end
  end
end
