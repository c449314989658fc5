# frozen_string_literal: true

require 'digest'
require 'puppet/transaction'

module Bridge
  # Tells which changes only put a resource back: those whose parameters and content are the
  # same as when it last succeeded. Digests of them stay in memory until the host reboots.
  #
  # Puppet's own corrective_change asks only whether the host differs from the last run's values.
  # So it also marks a new value that meets a hand edit, a newer package under ensure => latest and
  # an exec that always runs. It passes over Sensitive values, and stores all others in the clear.
  module Drift
    FILE = '/run/bridge/puppet-digests.json'
    # These types describe a state, and reach it when they succeed.
    STATES = %i[file package service user group cron host mount mailalias sshkey ssh_authorized_key
                yumrepo selboolean file_line ini_setting].freeze
    # These can be written to change on every run, so they count once a run has found nothing to do.
    EDITS = %i[exec augeas firewall ini_subsetting].freeze

    # Puppet applies catalogs of its own too, for its settings.
    module Transaction
      def evaluate
        catalog.host_config? ? Drift.during(catalog) { super } : super
      end
    end

    # Puppet checks and changes each resource here.
    module Harness
      def evaluate(resource)
        super.tap { |status| Drift.judge(resource, status) if resource.catalog&.host_config? }
      end
    end

    class << self
      # An apply that is killed leaves no file, since nothing is then known of what it did.
      def during(catalog)
        @kept = read
        Job::RESULT['changes'] ||= {}
        FileUtils.rm_f(FILE) unless Puppet[:noop]
        yield.tap { save(catalog) }
      end

      def judge(resource, status)
        target = target(resource)
        peers = peers(resource, target)
        wanted = intent(resource)
        same = wanted && peers.dig(digest(resource.ref), 0) == wanted
        tell(resource.ref, target, same) if status.out_of_sync
        keep(resource, status, peers, wanted, same) unless resource.noop? # which noop => false escapes in a dry run
      end

      private

      def read
        JSON.parse(File.read(FILE)).to_hash
      rescue StandardError
        {}
      end

      # A file's name need not be UTF-8, and the result must be.
      def tell(name, target, same)
        name, target = [name, target].map { |text| text.dup.force_encoding('UTF-8').scrub }
        Job::RESULT['changes'][name] = { target: target, corrective: same }
      end

      # Gives the digest and the manifest of each resource that manages one thing.
      def peers(resource, target)
        @kept[digest([target, (resource.type unless target.start_with?('/'))])] ||= {}
      end

      # An intended change may have undone the work of the others.
      def keep(resource, status, peers, wanted, same)
        peers.clear if status.out_of_sync && !same
        reached = !status.failed && (!status.changed || STATES.include?(resource.type))
        peers[digest(resource.ref)] = [wanted, Job::RUN['manifest']] if wanted && reached
      end

      # A resource that has left its manifest is forgotten, since its return is intended.
      def save(catalog)
        present = catalog.resources.to_set { |resource| digest(resource.ref) }
        @kept.keep_if do |_, peers|
          peers.keep_if { |ref, (_, from)| Puppet[:noop] || from != Job::RUN['manifest'] || present.include?(ref) }.any?
        end
        File.write(FILE, JSON.generate(@kept), perm: 0o600) if @kept != read
      rescue SystemCallError
        FileUtils.rm_f(FILE)
      end

      # By now a source's checksum stands in for the content, and a Deferred value is resolved.
      def intent(resource)
        return unless describes_a_state?(resource)

        own = resource.parameters.reject { |_, param| param.metaparam? }
        values = own.sort.map { |name, param| [name, param.respond_to?(:shouldorig) ? param.shouldorig : param.value] }
        digest([values, (owners(resource) if resource.type == :file)])
      rescue StandardError
        nil
      end

      # What a command tests can be anything, such as the time.
      def describes_a_state?(resource)
        given = resource.to_hash
        return false if given[:ensure].to_s == 'latest' || given[:onlyif] || given[:unless]

        resource.type == :exec ? given[:creates] : (STATES + EDITS).include?(resource.type)
      end

      # The same name may have been given another number.
      def owners(file)
        [file[:owner] && file.provider.name2uid(file[:owner]), file[:group] && file.provider.name2gid(file[:group])]
      end

      def target(resource)
        given = resource.parameters.values_at(:path, :incl, :name).compact.reject(&:sensitive)
        given.map(&:value).grep(String).first || resource.title.to_s
      end

      def digest(value)
        Digest::SHA256.hexdigest(plain(value))[0, 24]
      end

      def plain(value)
        return plain(value.unwrap) if value.respond_to?(:unwrap)

        text = value.is_a?(Array) || value.is_a?(Hash) ? value.map { |item| plain(item) }.join : value.to_s.b
        "#{text.size}:#{text}"
      end
    end

    Bridge.attach(Puppet::Transaction, Transaction)
    Bridge.attach(Puppet::Transaction::ResourceHarness, Harness)
  end
end
