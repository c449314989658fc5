# frozen_string_literal: true

module Bridge
  # Makes Puppet load its plugins faster. Puppet adds each one to $LOADED_FEATURES by hand, after which Ruby
  # indexes all of its features again. With require, Ruby loads and lists a file without doing that.
  module Plugins
    # Notes a plugin as Puppet does, but leaves $LOADED_FEATURES alone.
    module Autoload
      def mark_loaded(name, file)
        return super if $LOADED_FEATURES.include?(file)

        Plugins.next = file
        loaded[cleanpath(name).chomp('.rb')] = [file, File.mtime(file)]
      end
    end

    # Puppet calls Kernel.load just after mark_loaded.
    module Load
      def load(file, *)
        return super unless file.equal?(Plugins.next)

        Plugins.next = nil
        require(file) || super
      end
    end

    singleton_class.attr_accessor :next
    Bridge.attach(Puppet::Util::Autoload.singleton_class, Autoload)
    Bridge.attach(Kernel.singleton_class, Load)
  end
end
