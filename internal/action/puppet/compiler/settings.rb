# frozen_string_literal: true

require 'json'
require 'puppet'

module Bridge
  # Reads the master's puppet.conf, as Puppet Server did.
  module Settings
    DESCRIBED = %i[config confdir codedir vardir basemodulepath hiera_config fileserverconfig default_manifest
                   disable_per_environment_manifest node_terminus external_nodes reports].freeze

    class << self
      # The master's own folders are the defaults, whichever user this is.
      def load(setup)
        mode = Puppet::Util::RunMode[:server]
        mode.define_singleton_method(:which_dir) { |system, _user| system }
        config = setup['config'].empty? ? File.join(mode.conf_dir, 'puppet.conf') : setup['config']
        Puppet.settings.initialize_global_settings(['--confdir', File.dirname(config), '--config', config])
        Puppet.settings.initialize_app_defaults(defaults(mode, setup))
      end

      # Gives what bridge must know before any compile.
      def describe
        named = Puppet.settings.each_key.select { |name| Puppet.settings.set_by_config?(name) }
        DESCRIBED.to_h { |name| [name, Puppet[name].to_s] }
                 .merge(version: Puppet.version, eyaml: Puppet.features.hiera_eyaml?, named: named)
      end

      private

      def defaults(mode, setup)
        from_puppet = mode.var_dir.start_with?('/opt/puppetlabs/')
        vardir = from_puppet ? '/opt/puppetlabs/server/data/puppetserver' : '/var/lib/puppetserver'
        own = { vardir: vardir, certname: setup['name'].downcase, codedir: setup['codedir'] }
        Puppet::Settings.app_defaults_for_run_mode(mode).merge(own.reject { |_, value| value.empty? })
      end
    end
  end
end
