# frozen_string_literal: true

module Bridge
  # Stops a path outside the host's code from seeming absent when the compiler merely cannot reach it.
  module Outside
    WILD = /[*?\[{]/.freeze

    class << self
      def start(own)
        @environments = "#{File.dirname(own)}/"
        @shown = Set[File.basename(own)]
        Watch.listen do |event, path, base|
          hear(event, Bridge.absolute(base ? File.absolute_path(path, base) : path)) if Watch::READS.include?(event)
        end
      end

      private

      def hear(event, path)
        show(event == :list ? "#{path}/*" : path)
        check(event, path) if %i[exists glob].include?(event) && Bridge.outside?(path)
      end

      def check(event, path)
        event == :glob ? try_folders(path) : try { File.stat(path) }
      rescue Errno::EACCES => e
        Sources.refuse_unreadable(e) if Sources.looking? || Place.actor
      end

      # Another environment is copied only when something looks there.
      def show(path)
        name = path.delete_prefix(@environments)[%r{\A[^/]+}] if path.start_with?(@environments)
        Channel.ask(show: name.match?(WILD) ? '*' : name) if name && @shown.add?(name)
      rescue Puppet::Error => e
        Bridge.refuse("it reads #{path}, but #{e.message}")
      end

      def try_folders(pattern)
        Pathname(pattern).descend.each_cons(2) do |above, below|
          Dir.glob(above.to_s.sub(/\*\*\z/, '**/*')).each do |folder|
            try { below.basename.to_s.match?(WILD) ? Dir.open("#{folder}/.").close : File.stat("#{folder}/.") }
          end
        end
      end

      def try
        yield
      rescue Errno::ENOENT, Errno::ENOTDIR
        nil
      end
    end
  end
end
