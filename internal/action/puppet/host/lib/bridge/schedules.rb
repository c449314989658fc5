# frozen_string_literal: true

require 'digest'
require 'json'
require 'puppet/transaction'
require 'puppet/util/storage'
require_relative 'agent'

# Lets a resource with a schedule remember its last check across a reboot, and from
# its agent's time. Puppet's state file is in memory, since titles can hold secrets.
# So the times of those resources go to the disk, each under a digest of its name.
module BridgeSchedules
  FILE = File.join(Puppet[:statedir], 'bridge_schedules.json')
  # No period is longer than a month.
  MAX_AGE = 32 * 24 * 60 * 60

  # Puppet asks this just before it would check a resource.
  module Harness
    def scheduled?(resource)
      BridgeSchedules.recall(resource.to_s, Puppet[:noop] && resource.noop?) if resource[:schedule]
      super
    end
  end

  # Puppet stores its state once, when the catalog has been applied.
  module Storage
    def store
      BridgeSchedules.undo_dry_checks
      BridgeSchedules.save
      super
    end
  end

  @states = {}
  @before_dry_run = {}

  class << self
    def recall(name, dry)
      digest = Digest::SHA256.hexdigest(name)
      state = @states[digest] = Puppet::Util::Storage.cache(name)
      last = last_check(name, [state[:checked], saved[digest]])
      state[:checked] = Time.at(last) if last.positive?
      @before_dry_run[digest] = state[:checked] if dry
    end

    # A dry run is no check, or a plan would make the next real run skip the resource.
    def undo_dry_checks
      @before_dry_run.each { |digest, time| @states[digest][:checked] = time }
    end

    def save
      times = saved.merge(@states.transform_values { |state| state[:checked].to_i })
      times.select! { |_, time| time > Time.now.to_i - MAX_AGE }
      Puppet::FileSystem.replace_file(FILE, 0o600) { |file| file.write(JSON.generate(times)) } if times != saved
    rescue SystemCallError => e
      Puppet.warning("resources with a schedule may run again after a reboot: #{e.message}")
    end

    private

    def last_check(name, times)
      Bridge::Agent.later_state(name, { checked: times.map(&:to_i).max })[:checked].to_i
    end

    def saved
      @saved ||= Bridge::Agent.read_state(FILE) { JSON.parse(File.read(FILE)) }
    end
  end

  Bridge.attach(Puppet::Transaction::ResourceHarness, Harness)
  Bridge.attach(Puppet::Util::Storage.singleton_class, Storage)
end
