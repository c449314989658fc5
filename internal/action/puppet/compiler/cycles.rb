# frozen_string_literal: true

module Bridge
  # Finds the dependency cycles that a host would, in Puppet's own graph with its automatic relationships.
  module Cycles
    # Providers and value checks are turned off, since they would ask about the bastion and not about the
    # host.
    module Resource
      def []=(name, value)
        super
      rescue StandardError
        @parameters.delete(name.to_sym)
      end

      def set_default(name) # rubocop:disable Naming/AccessorMethodName
        super unless name == :provider
      rescue StandardError
        @parameters.delete(name)
      end

      def autorelation(*)
        super
      rescue StandardError
        []
      end

      def validate_resource; end
    end

    # Takes any value.
    module Parameter
      def validate(_value); end
    end

    # Describes the first cycle. It alters Puppet's types, so the process must not compile afterwards.
    def self.first(catalog)
      Bridge.attach(Puppet::Type, Resource)
      Bridge.attach(Puppet::Parameter, Parameter)
      Puppet[:log_level] = 'err'
      graph = Watch.unseen { catalog.to_ral.relationship_graph }
      cycle = graph.find_cycles_in_graph.first
      cycle && graph.paths_in_cycle(cycle).first.join(' => ')
    end
  end
end
