# frozen_string_literal: true

module Bridge
  # Lists the data files that a variable chose, and whether the host could influence that variable. bridge
  # then decides whether the host may have their values.
  module Choices
    FROM_THE_BASTION = [nil, 'trusted', 'server_facts', 'environment'].freeze
    SEGMENT = /"[^"]*"|'[^']*'|[^.]+/.freeze

    # Knows which file a value is being taken from.
    module Backend
      private

      def lookup_key(_key, _invocation, location, _merge)
        Choices.reading(location) { super }
      end
    end

    @by_location = {}.compare_by_identity
    @unmet = Set.new

    class << self
      def start(node)
        @facts = node.facts.values
        @parameters = node.parameters
        Sources.listen { |level| note(level) }
      end

      def made
        met = @by_location.values.uniq.select { |one| one[:encrypted] || one[:facts].any? || one[:variables].any? }
        met + @unmet.map { |fact| { facts: [fact] } }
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
        choice = choice_of(level, level.scope.respond_to?(:real) ? level.scope.real : level.scope) # version 3 wraps it
        return @unmet.merge(choice[:facts]) unless level.found?

        level.locations.each { |one| @by_location[one] = choice.merge(file: file_of(one)) if one.exist? }
      end

      def file_of(location)
        location.location.cleanpath.to_s
      end

      def choice_of(level, scope)
        names = level.template.scan(Sources::VARIABLE).flatten.grep_v(/\A(::)?settings::/)
        origins = names.map { |name| origin(name, scope) }.uniq
        variables = origins.grep(String).to_h { |name| [name, value(name, level, scope)] }
        { facts: origins.grep(Array), variables: variables }
      end

      # A variable of a datadir may well give a whole folder.
      def value(name, level, scope)
        root, *rest = segments(name)
        root = "::#{root}" if name.start_with?('::')
        found = rest.reduce(scope.exist?(root) ? scope[root] : nil) { |outer, key| part(outer, key) }
        found.is_a?(String) && !level.path.include?(name) ? found.delete_prefix('/') : Plain.of(found)
      end

      def part(value, key)
        value.is_a?(Array) ? value[key.to_i] : (value[key] if value.is_a?(Hash))
      end

      # Gives the path of a fact, the name of a variable that the manifest may set, or nil if the bastion gave it.
      def origin(name, scope)
        root, *rest = segments(name)
        return if FROM_THE_BASTION.include?(root)
        return rest if root == 'facts' && rest.any?
        return name unless parameter?(root, name.start_with?('::') ? scope.compiler.topscope : scope)

        [root, *rest] if fact?(root)
      end

      def segments(name)
        name.delete_prefix('::').scan(SEGMENT).map { |part| part.delete(%("' )) }
      end

      # Reports whether a name, in a scope, is still the node's own parameter.
      def parameter?(name, scope)
        @parameters.key?(name) && scope.lookupvar(name).equal?(@parameters[name]) && !bound_below_top?(name, scope)
      end

      # A parameter of the ENC hides the fact of the same name.
      def fact?(name)
        @facts.key?(name) && @facts[name].equal?(@parameters[name])
      end

      def bound_below_top?(name, scope)
        return false if scope.nil? || scope.is_topscope?

        scope.bound?(name) || bound_below_top?(name, scope.send(:inherited_scope) || scope.send(:enclosing_scope))
      end
    end

    Bridge.attach(Puppet::Pops::Lookup::LookupKeyFunctionProvider, Backend)
  end
end
