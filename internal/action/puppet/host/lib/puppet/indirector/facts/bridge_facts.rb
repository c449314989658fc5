# frozen_string_literal: true

require 'json'
require 'puppet/indirector/facts/facter'
require_relative '../../../bridge_inputs'
require_relative '../../../bridge_master'
require_relative '../../../bridge_schedules'

module Puppet
  class Node
    class Facts
      # The host's facts, with those that the bastion gives above any of its own.
      class BridgeFacts < Facter
        JOB = ENV.fetch('BRIDGE_JOB')
        GIVEN = JSON.parse(File.read("#{JOB}/facts.d/bridge.json"))
        NODE = JSON.parse(File.read("#{JOB}/node.json"))
        ABOVE_EXTERNAL_FACTS = 1_000_000

        # Gives $trusted what a master read from the agent's certificate.
        module Trusted
          def local(node)
            own = super
            new('remote', Puppet[:certname], NODE['extensions'], proc { own.external })
          end
        end
        Puppet::Context::TrustedInformation.singleton_class.prepend(Trusted)

        # Modules read $serverversion to learn which Puppet compiles them, which is now this one.
        module ServerVersion
          def add_server_facts(facts)
            super({ 'serverversion' => Puppet.version }.merge(facts))
          end
        end
        Puppet::Node.prepend(ServerVersion)

        # Runs after Facter is reset, so custom facts and providers see the same values.
        def self.setup_search_paths(request)
          super
          GIVEN.each { |name, value| ::Facter.add(name, weight: ABOVE_EXTERNAL_FACTS) { setcode { value } } }
        end

        def find(request)
          facts = super
          facts.values.merge!(GIVEN)
          warn_of_changed_facts(facts.values)
          warn_of_old_certname
          facts
        end

        private

        def warn_of_changed_facts(values)
          NODE['pinned'].each do |name, pinned|
            next if name.split('.').reduce(values) { |at, key| at[key] if at.is_a?(Hash) } == pinned

            Puppet.warning("its fact #{name} is no longer the one that chooses its encrypted values; " \
                           'if that is right, run bridge lookup HOST KEY --refresh-facts')
          end
        end

        # If its agent had another certname, the host may now get the default node without any error.
        def warn_of_old_certname
          names = Dir.glob("#{Puppet[:certdir]}/*.pem").map { |file| File.basename(file, '.pem') } - ['ca']
          return if names.empty? || names.include?(Puppet[:certname])

          Puppet.warning("its agent had the certname #{names.first}, which node blocks and Hiera no longer see; " \
                         "give it that name in the inventory, or remove the certificate from #{Puppet[:certdir]}")
        end
      end
    end
  end
end
