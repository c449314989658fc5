# frozen_string_literal: true

module Bridge
  # Tells Watch's listeners when Ruby asks about the machine that it runs on. The events are
  # :facter, and :machine with what was asked for.
  module Machine
    # These say who the machine is. So does any setting that is a path.
    NAMING = %i[certname node_name_value server ca_server user group].freeze

    # Puppet reads its settings all the time, so only a call that comes straight from the site's code counts.
    module Settings
      def [](name)
        Machine.setting(name.to_sym, caller_locations(1, 1).first) if Machine.settings.include?(name.to_sym)
        super
      end
    end

    class << self
      attr_reader :settings

      def watch
        watch_settings
        Watch.before(::Facter.singleton_class, :value, :fact, :[], :to_hash) { Watch.tell(:facter) }
        Watch.before(Etc.singleton_class, *Etc.singleton_methods.grep(/\Aget|uname|nprocessors/)) do
          Watch.tell(:machine, 'the accounts or the hardware')
        end
        Watch.before(ENV.singleton_class, :[], :fetch) { |args| variable(args.first, caller_locations(2, 3)) }
      end

      def setting(name, frame)
        Watch.tell(:machine, "Puppet's setting #{name}") if sites?(frame)
      end

      private

      def watch_settings
        paths = Puppet.settings.to_enum.select { |_, setting| setting.is_a?(Puppet::Settings::FileSetting) }
        @settings = (NAMING + paths.map(&:first) - [:libdir]).to_set
        [Puppet.singleton_class, Puppet::Settings].each { |target| Bridge.attach(target, Settings) }
      end

      def variable(name, frames)
        Watch.tell(:machine, "the variable #{name}") if frames.any? { |frame| sites?(frame) } && ENV.key?(name.to_s)
      end

      def sites?(frame)
        path = frame&.path or return false
        path == '(erb)' || Watch.unseen { Bridge.in_tree(path) }
      end
    end
  end
end
