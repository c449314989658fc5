# frozen_string_literal: true

module Bridge
  # Finds the dependency cycles that a host would, in Puppet's own graph with its automatic relationships.
  module Cycles
    # Providers, and the checks of values, ask about the machine, which here is the wrong one.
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

    # Gives the first cycle in words. This leaves the process unfit for anything else.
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
