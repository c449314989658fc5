# frozen_string_literal: true

module Bridge
  # Keeps what Puppet logs, as its console would print it.
  module Log
    LEVELS = { err: 'Error', crit: 'Critical', emerg: 'Emergency' }.freeze

    def self.lines
      @lines ||= []
    end

    Puppet::Util::Log.newdesttype(:bridge) do
      def handle(message)
        level = LEVELS.fetch(message.level, &:capitalize)
        Log.lines << "#{level}: #{"#{message.source}: " unless message.source == 'Puppet'}#{message}"
      end
    end
    Puppet::Util::Log.newdestination(:bridge)
  end
end
