# frozen_string_literal: true

module Bridge
  # Takes the place of PuppetDB: it lists a catalog's exports, and asks bridge for those of other hosts.
  module Exports
    MARK = '__bridge_sensitive'

    # Collectors search here.
    module Store
      def search(type, options)
        Exports.found(type, options[:filter]).map do |host, export|
          type, title = export.values_at('type', 'title')
          parameters = export['parameters'].compact.map do |name, value|
            Puppet::Parser::Resource::Param.new(name: name, value: Exports.rich(value))
          end
          resource = Puppet::Parser::Resource.new(type, title, parameters: parameters, scope: options[:scope])
          resource.tap { resource.collector_id = "#{host}|#{type}|#{title}" }
        end
      end
    end

    @answers = {}

    class << self
      def of(catalog)
        catalog.resources.select(&:exported).map do |resource|
          { type: resource.type, title: resource.title.to_s, tags: resource.tags.to_a,
            parameters: sorted(plain(parameters(resource))) }
        end
      end

      def found(type, filter)
        question = JSON.generate(type: type, filter: filter)
        @answers[question] ||= Channel.ask(collect: question)['found']
      end

      def rich(value)
        return value.map { |item| rich(item) } if value.is_a?(Array)
        return value unless value.is_a?(Hash)

        values = value.transform_values { |item| rich(item) }
        values.key?(MARK) ? Plain::SENSITIVE.new(values[MARK]) : values
      end

      private

      def parameters(resource)
        values = resource.to_hash.reject { |name, value| name == resource.send(:namevar) && value == resource.title }
        resource.sensitive_parameters.each { |name| values[name] &&= Plain::SENSITIVE.new(values[name]) }
        values
      end

      def plain(value)
        Plain.of(value) { |secret| { MARK => plain(secret.unwrap) } }
      end

      # PuppetDB gives keys back in PostgreSQL's order.
      def sorted(value)
        case value
        when Array then value.map { |item| sorted(item) }
        when Hash then value.sort_by { |key, _| [key.bytesize, key] }.to_h.transform_values { |item| sorted(item) }
        else value
        end
      end
    end

    Puppet[:storeconfigs] = true
    Bridge.attach(Puppet::Resource.indirection.singleton_class, Store)
  end
end
