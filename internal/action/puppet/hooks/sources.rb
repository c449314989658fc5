# frozen_string_literal: true

module Bridge
  # Sees where each level of a hierarchy looks for data. Hiera takes a source that it cannot
  # find for an empty one, so this refuses those outside the code that are not there.
  module Sources
    VARIABLE = /%\{\s*([^}]*?)\s*\}/.freeze
    ENVIRONMENT = /%\{\s*(::)?(server_facts\.)?environment\s*\}/.freeze
    UNFIXED = /%\{|[*?\[{]/.freeze

    # One path of a level, as it is written, with the places that it gave.
    Level = Struct.new(:config, :datadir, :path, :locations, :scope) do
      def template
        (Pathname(datadir) + path).to_s
      end

      def found?
        locations.any?(&:exist?)
      end

      def global?
        config.config_path.to_s == Puppet[:hiera_config]
      end
    end

    # Hiera resolves the paths of every version of hiera.yaml through these.
    module Config
      def interpolate(value, *)
        super.tap { |result| (@as_written ||= {})[Pathname(result).cleanpath] = value if Sources.variable?(value) }
      end

      def resolve_paths(datadir, paths, invocation, is_default, extension = nil)
        paths.flat_map do |path|
          written = path.end_with?(extension.to_s) ? path : path + extension
          Sources.see(self, datadir, written, invocation) { super(datadir, [path], invocation, is_default, extension) }
        end
      end

      def expand_globs(datadir, globs, invocation)
        globs.flat_map { |glob| Sources.see(self, datadir, glob, invocation) { super(datadir, [glob], invocation) } }
      end

      def expand_mapped_paths(datadir, (list, item, path), invocation)
        written = path.gsub(VARIABLE) { |use| use[VARIABLE, 1].split('.').first == item ? "%{#{list}}" : use }
        Sources.see(self, datadir, written, invocation) { super }
      end
    end

    @listeners = []

    class << self
      def listen(&listener)
        @listeners << listener
      end

      def variable?(value)
        value.is_a?(String) && value.include?('%{') && !value.include?("\0")
      end

      def see(config, datadir, path, invocation, &resolve)
        written = config.instance_variable_get(:@as_written)&.[](datadir.cleanpath) || datadir.to_s
        level = Level.new(config, written, path, looking(&resolve), invocation.scope)
        Watch.unseen { check(level) } if config.config_path # otherwise there is no hiera.yaml
        @listeners.each { |listener| listener.call(level) }
        level.locations
      end

      # Gives the file or folder that must be there, whichever host it is, if that is outside the code.
      def source_outside(level)
        path = Pathname(level.path).cleanpath.to_s.start_with?('/', '../') ? level.template : level.datadir
        fixed, unfixed, = path.gsub(ENVIRONMENT) { level.scope['environment'] }.partition(UNFIXED)
        source = File.expand_path(unfixed.empty? ? fixed : File.dirname("#{fixed}x"), '/')
        source if Bridge.outside?(source)
      end

      def looking?
        @looking
      end

      def refuse_unreadable(error, reader = 'it reads')
        Bridge.refuse("#{reader} #{error.message[/ - (.*)/, 1].chomp('/.')}, which the user #{Etc.getpwuid.name} " \
                      'may not read; change its owner or its mode, or move it into the repository')
      end

      private

      def looking
        @looking = true
        yield
      ensure
        @looking = false
      end

      def check(level)
        source = source_outside(level) or return
        try_reading(source, level)
      rescue Errno::ENOENT, Errno::ENOTDIR
        Bridge.refuse("#{level.config.config_path} takes data from #{as_written(source, level)}, which is not on " \
                      "#{Bridge::HERE}; correct that, or move the data into the repository")
      rescue Errno::EACCES => e
        refuse_unreadable(e, "#{level.config.config_path} takes data from")
      end

      def try_reading(source, level)
        File.directory?(source) ? Dir.open("#{source}/.").close : File.stat(source)
        level.locations.each { |found| check_readable(found.location) }
      end

      # A path within a host's job means nothing to the reader.
      def as_written(source, level)
        return source unless source.start_with?('/run/bridge/')

        Pathname(source).relative_path_from(level.config.config_path.parent)
      end

      def check_readable(file)
        File.open(file).close
      rescue Errno::ENOENT, Errno::ENOTDIR
        nil # as for a node that has no file of its own
      end
    end

    Bridge.attach(Puppet::Pops::Lookup::HieraConfig, Config)
  end
end
