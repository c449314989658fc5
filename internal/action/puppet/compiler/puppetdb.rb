# frozen_string_literal: true

module Bridge
  # Lists what a master would send to PuppetDB, and has bridge answer queries.
  module PuppetDB
    UNORDERED = %i[alias audit before check notify require subscribe tag].freeze
    # The terminus adds a number, which differs from one compile to the next.
    REDACTED = '#<Sensitive [value redacted]>'

    @answers = {}

    class << self
      def stored(catalog)
        { trusted: trusted, resources: catalog.resources.map { |resource| wire_form(resource) } }
      end

      # Each caller gets a copy of the rows, since Ruby code may change them.
      def answer(query, node)
        question = JSON.generate(query: query.is_a?(String) ? query : JSON.generate(query, max_nesting: false))
        Marshal.load(@answers[question] ||= Marshal.dump(ask(question, node))) # rubocop:disable Security/MarshalLoad
      end

      private

      # A master gave PuppetDB a host's facts before it compiled, so even the first compile finds them.
      def ask(question, node)
        answer = Channel.ask(collect: question)
        return answer['rows'] unless answer['needs_facts']

        facts = { certname: node.name, environment: node.environment.name,
                  values: plain(node.facts.values).merge('trusted' => trusted) }
        Channel.ask(collect: JSON.generate({ facts: facts }, max_nesting: false))
        Channel.ask(collect: question)['rows']
      end

      def trusted
        plain(Puppet.lookup(:trusted_information).to_h)
      end

      def wire_form(resource)
        { type: resource.type, title: plain(resource.title.to_s), tags: resource.tags, file: plain(resource.file),
          line: resource.line, exported: resource.exported || false, parameters: parameters(resource) }
      end

      def parameters(resource)
        namevar = resource.send(:namevar)
        values = resource.to_hash.except(*resource.sensitive_parameters)
        name = values[namevar]
        values.delete(namevar) if name == resource.title
        add_aliases(resource, values, name)
        values.to_h { |key, value| [key, ordered(key, plain(value))] }
      end

      def add_aliases(resource, values, name)
        return if resource.key_attributes.count > 1

        aliases = [values[:alias]].flatten.compact
        aliases << name if name && name != resource.title && !aliases.include?(name) && isomorphic?(resource)
        values[:alias] = aliases unless aliases.empty?
      end

      def isomorphic?(resource)
        type = resource.resource_type
        !type.respond_to?(:isomorphic?) || type.isomorphic?
      end

      def ordered(name, value)
        value.is_a?(Array) && UNORDERED.include?(name) ? value.sort_by(&:to_s) : value
      end

      # Most values are plain already, and Puppet's converter is slow.
      def plain(value)
        case value
        when Integer, true, false, nil then value
        when String then value.ascii_only? ? value : Plain.of(value)
        else Plain.of(value) { REDACTED }
        end
      end
    end

    Queries.install(self)
  end
end
