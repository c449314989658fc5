# frozen_string_literal: true

require 'tmpdir'

module Bridge
  # Lets the scripts in a module's facts.d run where the code is mounted noexec. Facter would
  # skip them in silence, so it is given copies in a folder that allows programs.
  module FactScripts
    CANDIDATES = %w[/run /tmp /var/tmp /root /etc].freeze

    # Puppet gives Facter this folder of each module.
    module Folder
      def plugin_fact_directory
        FactScripts.runnable(super)
      end
    end

    @copies = {}

    class << self
      def runnable(folder)
        @copies[folder] ||= Watch.unseen { blocked?(folder) ? copy(folder) : folder }
      end

      private

      def blocked?(folder)
        Dir.glob('*', base: folder).map { |name| File.join(folder, name) }
           .any? { |file| File.file?(file) && File.stat(file).mode.anybits?(0o111) && !File.executable?(file) }
      end

      def copy(folder)
        CANDIDATES.select { |parent| File.writable?(parent) }.each do |parent|
          copy = Dir.mktmpdir('.bridge-facts-', parent)
          Job.finally { FileUtils.rm_rf(copy) }
          FileUtils.cp_r(Dir.glob("#{folder}/*"), copy, preserve: true)
          return copy unless blocked?(copy)
        end
        Bridge.refuse("the scripts in #{folder} cannot run, since it and #{CANDIDATES.join(', ')} are all noexec " \
                      'or read-only; allow programs in one of them')
      end
    end

    Bridge.attach(Puppet::Module, Folder)
  end
end
