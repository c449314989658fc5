# frozen_string_literal: true

module Bridge
  # Spares Puppet work that it does not need. Most of that comes as Puppet starts, so this file
  # needs nothing of Puppet, and apply.sh names it in RUBYOPT.
  module Speed
    # Puppet adds each plugin to $LOADED_FEATURES by hand, after which Ruby indexes all of its
    # features again. This only notes the plugin.
    module Features
      def <<(file)
        return super unless caller_locations(1, 1).first.base_label == 'mark_loaded'

        Speed.plugin = file
        self
      end
    end

    # Puppet then loads the plugin. With require, Ruby loads and lists it without a new index.
    module Load
      def load(file, *)
        return super unless file == Speed.plugin

        Speed.plugin = nil
        require(file) || super
      end
    end

    singleton_class.attr_accessor :plugin
    $LOADED_FEATURES.singleton_class.prepend(Features)
    Kernel.singleton_class.prepend(Load)

    # Puppet tries libraries that most hosts lack. For each, Ruby would search all of its own for a similar name.
    DidYouMean.correct_error(LoadError, DidYouMean::NullChecker) if defined?(DidYouMean.correct_error)

    # The programs that Puppet starts get the host's own options.
    options = ENV.fetch('RUBYOPT', '').delete_suffix(" -r#{__FILE__}")
    ENV['RUBYOPT'] = options.empty? ? nil : options
  end
end
