# frozen_string_literal: true

# Puppet loads this file first of bridge's, and it brings in the others.
require_relative '../../../bridge/job'

unless Puppet.version.to_i >= 6 && [].respond_to?(:filter_map)
  Bridge.refuse("bridge needs Puppet 6 and Ruby 2.7 or later, and this host has #{Puppet.version} and " \
                "#{RUBY_VERSION}; upgrade them")
end

require 'puppet/indirector/facts/facter'
require_relative '../../../bridge/settings'
Bridge::Settings.apply
# RUBYOPT has loaded speed already, unless the puppet command is a wrapper that clears it.
%w[speed watch inputs plain schedules audits agent fact_scripts drift values].each do |name|
  require_relative "../../../bridge/#{name}"
end
require_relative '../../../bridge/withheld' if Bridge::Job::RUN['withholds']

module Puppet
  class Node
    class Facts
      # The host's facts, with those that the bastion gives above any of its own.
      class BridgeFacts < Facter
        Job = Bridge::Job
        GIVEN = JSON.parse(File.read("#{Job::FOLDER}/facts.d/bridge.json"))
        ABOVE_EXTERNAL_FACTS = 1_000_000

        # Sees the catalog just before it is applied.
        module Catalog
          def to_ral
            return super if name == 'Settings'

            # A resource can write the tree's path into a script.
            declared = resources.select(&:builtin_type?)
            Bridge::Inputs.pass_on(declared.map { |resource| resource.to_hash.reject { |k, _| k == :source }.values })
            raise Bridge::Refusal, Bridge.refusal if Bridge.refusal

            super.tap { |ral| ral.write_class_file unless Job::RUN['dry'] }
          end
        end
        Bridge.attach(Puppet::Resource::Catalog, Catalog)

        # Runs after Facter is reset, so custom facts and providers see the same values.
        module Search
          def setup_search_paths(request)
            super
            GIVEN.each { |name, value| ::Facter.add(name, weight: ABOVE_EXTERNAL_FACTS) { setcode { value } } }
          end
        end
        Bridge.attach(singleton_class, Search)

        def find(request)
          facts = super
          facts.values.merge!(GIVEN)
          Job::RESULT['facts'] ||= Bridge::Plain.of(facts.values)
          facts
        end

        Bridge::Agent.warn_of_certificate
        Job::RESULT['noop'] = Puppet[:noop]
        Job.finally { Job::RESULT['agent'] = Bridge::Watch.unseen { Bridge::Agent.still_applies } }
        Job.record_inputs
        Bridge::Watch.start
        Job.note_code
      end
    end
  end
end
