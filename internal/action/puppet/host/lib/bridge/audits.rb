# frozen_string_literal: true

require 'digest'
require 'puppet/transaction'
require 'puppet/util/storage'
require_relative 'agent'

# Lets a resource with audit remember its values across a reboot, and from its agent's
# time. As for schedules, they go to the disk under a digest of the resource's name.
module BridgeAudits
  FILE = File.join(Puppet[:statedir], 'bridge_audits.yaml')

  # Puppet compares a resource with its recorded values here, and then records the new ones.
  module Harness
    def evaluate(resource)
      BridgeAudits.recall(resource.to_s, Array(resource[:audit]).map(&:to_sym)) if resource[:audit]
      super
    end
  end

  # Puppet stores its state once, when the catalog has been applied.
  module Storage
    def store
      BridgeAudits.save
      super
    end
  end

  @audited = {}

  class << self
    # Puppet's own state is not asked, since a dry run records its values there too.
    def recall(name, properties)
      digest = Digest::SHA256.hexdigest(name)
      last = Bridge::Agent.later_state(name, saved[digest] || {})
      state = Puppet::Util::Storage.cache(name)
      properties.each { |property| state.delete(property) } if Puppet::FileSystem.exist?(FILE)
      state.merge!(last.slice(*properties))
      @audited[digest] = [state, properties]
    end

    # A dry run saves nothing, or a plan would keep the next real run from reporting a change.
    def save
      return if @audited.empty? || Bridge::Job::RUN['dry']

      all = saved.merge(@audited.transform_values { |state, properties| state.slice(:checked, *properties) })
      all.select! { |_, values| fresh?(values[:checked]) }
      Puppet::FileSystem.replace_file(FILE, 0o600) { |file| file.write(YAML.dump(all)) }
    rescue SystemCallError => e
      Puppet.warning("audited resources may start afresh after a reboot: #{e.message}")
    end

    private

    def saved
      @saved ||= Bridge::Agent.read_state(FILE)
    end

    def fresh?(checked)
      Puppet[:statettl].zero? || Time.now.to_i - checked.to_i < Puppet[:statettl]
    end
  end

  Bridge.attach(Puppet::Transaction::ResourceHarness, Harness)
  Bridge.attach(Puppet::Util::Storage.singleton_class, Storage)
end
