# frozen_string_literal: true

module Bridge
  # Lists what Puppet reads of the shipped tree. internal/record/inputs describes the entries.
  module Inputs
    @noted = Set.new
    @libraries = []

    class << self
      # Begins to give each new entry to a block. With a list, it also notes the other files that are read.
      def start(outside_except: nil, &keep)
        @keep = keep
        @outside = outside_except
        # Under a master, a script in facts.d could rely on that folder alone.
        @mention = %r{#{Regexp.union(Bridge.places.keys.map(&:chop))}(?![^\s"']*/facts\.d/)}
        Watch.listen { |event, *about| hear(event, *about) }
      end

      def add(kind, name)
        entry = "#{kind} #{name.b}\0"
        Watch.unseen { @keep.call(entry) } if @keep && @noted.add?(entry)
      end

      def note(kind, path, ending = '')
        name = Bridge.in_tree(path) or return note_outside(kind, path)
        return add('all', name) if name.end_with?('/augeas/lenses') # Augeas reads them itself
        return if kind == 'exists' && plugin?(name)

        add(kind == 'file' && Thread.current[:bridge_data] == name ? 'data' : kind, name + ending)
      end

      # Another process may read any of the tree if it is told where that is.
      def pass_on(*values)
        add('all', '') if values.inspect.match?(@mention)
      end

      def data_file(function, location)
        before = Thread.current[:bridge_data]
        known = %w[yaml_data json_data eyaml_lookup_key].include?(function)
        Thread.current[:bridge_data] = known && location&.location.is_a?(Pathname) && Bridge.in_tree(location.location)
        yield
      ensure
        Thread.current[:bridge_data] = before
      end

      # Ruby looks for code in ways that no hook sees. Gives the folders of the modules.
      def note_modules(environment, modulepath)
        folders = modulepath.select { |dir| Bridge.in_tree(dir) && File.directory?(dir) }
        modules = folders.flat_map { |dir| Dir.children(dir).map { |name| "#{dir}/#{name}" } }
        modules.each { |dir| note('file', "#{dir}/metadata.json") }
        [environment, *modules].each do |dir|
          note('plugins', "#{dir}/lib")
          @libraries << "#{Bridge.in_tree(dir)}/lib/"
        end
      end

      private

      def plugin?(name)
        name.start_with?(*@libraries) && !name.include?('/functions')
      end

      def hear(event, about = nil, base = nil)
        case event
        when :file, :exists, :list then note(event.to_s, about)
        when :glob then glob(about, base)
        when :program then program(about)
        when :lost then add('all', '')
        end
      end

      def program(arguments)
        pass_on(arguments, ENV.values, File.absolute_path('.'))
        file = arguments.flatten.grep(String).first.to_s[%r{\A/\S+}]
        note_outside('file', file) if file && !Bridge.in_tree(file)
      end

      def note_outside(kind, path)
        return unless @outside && watched_outside?(path = Bridge.absolute(path))

        stamp = kind == 'exists' ? '+' : File.ctime(path).strftime('%s%N') if File.exist?(path)
        add('outside', "#{stamp || '-'} #{path}")
      end

      def watched_outside?(path)
        @outside && !@outside.include?(path) && !path.start_with?('/proc/', '/sys/', '/dev/') && Bridge.outside?(path)
      end

      def glob(pattern, base)
        fixed, wild = File.absolute_path(pattern, base).match(%r{\A([^*?\[\{\\]*)/(.*)}m).captures
        return follow(fixed, *wild.split('/')) unless wild.match?(%r{\*\*|\{[^\}]*/})
        return note('names', fixed, '/') if Bridge.in_tree(fixed)

        [fixed, *Dir.glob("#{fixed}/**/*/")].each { |dir| note('list', dir) } if watched_outside?(fixed)
      end

      # Notes what each part of a pattern looks at.
      def follow(path, part = nil, *rest)
        return note('exists', path) unless part
        return follow("#{path}/#{part}", *rest) unless part.match?(/[*?\[{\\]/)

        note('list', path)
        matches(path, part).each { |name| follow("#{path}/#{name}", *rest) } unless rest.empty?
      end

      def matches(folder, pattern)
        return [] unless (@outside || Bridge.in_tree(folder)) && File.directory?(folder)

        Dir.children(folder).select { |name| File.fnmatch?(pattern, name, File::FNM_EXTGLOB | File::FNM_DOTMATCH) }
      end
    end

    # Every lookup makes one of these.
    module Key
      def initialize(*)
        super
        Inputs.add('key', root_key)
      end
    end

    # Hiera's own backends use only the keys that are asked for.
    module DataHash
      private

      def call_data_hash_function(_context, _invocation, location)
        Inputs.data_file(function_name, location) { super }
      end
    end

    # Likewise for those that take one key at a time.
    module LookupKey
      private

      def lookup_key(_key, _invocation, location, _merge)
        Inputs.data_file(function_name, location) { super }
      end
    end

    Bridge.attach(Puppet::Pops::Lookup::LookupKey, Key)
    Bridge.attach(Puppet::Pops::Lookup::DataHashFunctionProvider, DataHash)
    Bridge.attach(Puppet::Pops::Lookup::LookupKeyFunctionProvider, LookupKey)
  end
end
