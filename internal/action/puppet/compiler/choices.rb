# frozen_string_literal: true

module Bridge
  # Lists the data files that a variable chose, and what the host had to do with that
  # variable. bridge decides whether the host may have what came from them.
  module Choices
    FROM_THE_BASTION = %w[trusted server_facts environment].freeze

    # Knows which file a value is being taken from.
    module Backend
      private

      def lookup_key(_key, _invocation, location, _merge)
        Choices.reading(location) { super }
      end
    end

    @by_location = {}.compare_by_identity

    class << self
      def start(node)
        @facts = node.facts.values
        @parameters = node.parameters
        Sources.listen { |level| note(level) }
      end

      def made
        @by_location.values.uniq.select { |choice| choice[:encrypted] || choice[:facts].any? }
      end

      def reading(location)
        before = @reading
        @reading = @by_location[location]
        yield
      ensure
        @reading = before
      end

      def decrypting
        @reading[:encrypted] = true if @reading
      end

      private

      def note(level)
        found = level.locations.select(&:exist?)
        names = level.template.scan(Sources::VARIABLE).flatten
        return if found.empty?

        origins = names.map { |name| origin(name, level.scope.respond_to?(:real) ? level.scope.real : level.scope) }
        choice = { facts: origins.grep(Array).uniq, variables: origins.grep(String).uniq }
        found.each { |location| @by_location[location] = choice.merge(file: location.location.cleanpath.to_s) }
      end

      # Gives the path of a fact, the name of a variable that the manifest may set, or nil if the bastion gave it.
      def origin(name, scope)
        root, *rest = name.delete_prefix('::').scan(/"[^"]*"|'[^']*'|[^.]+/).map { |part| part.delete(%("' )) }
        return if root.nil? || FROM_THE_BASTION.include?(root)
        return rest if root == 'facts' && rest.any?
        return root if !@parameters.key?(root) || (!name.start_with?('::') && shadowed?(root, scope))

        # A parameter of the ENC hides the fact of the same name.
        [root, *rest] if @facts.key?(root) && @facts[root].equal?(@parameters[root])
      end

      def shadowed?(name, scope)
        !scope.lookupvar(name).equal?(@parameters[name]) || bound_below_top?(name, scope)
      end

      def bound_below_top?(name, scope)
        return false if scope.nil? || scope.is_topscope?

        scope.bound?(name) || bound_below_top?(name, scope.send(:inherited_scope) || scope.send(:enclosing_scope))
      end
    end

    Bridge.attach(Puppet::Pops::Lookup::LookupKeyFunctionProvider, Backend)
  end
end
