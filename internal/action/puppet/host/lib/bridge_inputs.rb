# frozen_string_literal: true

require 'set'

# Lists what Puppet reads of the shipped tree, in the job's file called inputs.
# internal/inputs describes the entries. Without that file, the bastion takes the
# host to depend on all of the tree.
module BridgeInputs
  FILE = File.join(ENV.fetch('BRIDGE_JOB'), 'inputs')
  ENVIRONMENT = Dir.glob("#{ENV.fetch('BRIDGE_JOB')}/environments/*").first
  TREE = File.dirname(File.readlink(ENVIRONMENT))
  PLACES = { "#{ENVIRONMENT}/" => 'code/', "#{TREE}/" => '', "#{File.realpath(TREE)}/" => '' }.freeze
  # Under a master, a script in facts.d could rely on that folder alone.
  MENTION = %r{#{Regexp.union(PLACES.keys.map(&:chop))}(?![^\s"']*/facts\.d/)}.freeze

  @noted = Set.new
  @libraries = []

  class << self
    def note(kind, path, ending = '')
      name = in_tree(path) or return
      return add('all', name) if name.end_with?('/augeas/lenses') # Augeas reads them itself
      return if kind == 'exists' && name.start_with?(*@libraries)

      add(kind == 'file' && Thread.current[:bridge_data] == name ? 'data' : kind, name + ending)
    end

    def add(kind, name)
      entry = "#{kind} #{name}\0"
      # It is opened each time, since a child closes what it inherits.
      File.open(FILE, File::WRONLY | File::APPEND, binmode: true) { |file| file.write(entry) } if @noted.add?(entry)
    rescue SystemCallError
      FileUtils.rm_f(FILE)
    end

    # A fault in a hook must not change what Puppet does.
    def safely(hook, args)
      hook.call(args)
    rescue StandardError
      add('all', '')
    end

    def in_tree(path)
      full = "#{absolute(path)}/".b
      PLACES.each { |place, name| return (name + full.delete_prefix(place)).chomp('/') if full.start_with?(place) }
      nil
    rescue StandardError
      nil # it is no path, or one that the caller will fail on too
    end

    # A .. after a symlink leads elsewhere than its text says. identical? tells
    # whether the folder exists, and unlike exist? it is not watched.
    def absolute(path)
      folder = File.dirname(path)
      path.to_s.include?('..') && File.identical?(folder, folder) ? File.realdirpath(path) : File.absolute_path(path)
    end

    def glob(pattern, base)
      fixed, wild = File.absolute_path(pattern, base).match(%r{\A([^*?\[\{\\]*)/(.*)}m).captures
      return unless in_tree(fixed)

      wild.match?(%r{\*\*|\{[^\}]*/}) ? note('names', fixed, '/') : follow(fixed, *wild.split('/'))
    end

    # Notes what each part of a pattern looks at.
    def follow(path, part = nil, *rest)
      return note('exists', path) unless part
      return follow("#{path}/#{part}", *rest) unless part.match?(/[*?\[{\\]/)

      note('list', path)
      return if rest.empty? || !File.directory?(path)

      Dir.children(path).each do |name|
        follow("#{path}/#{name}", *rest) if File.fnmatch?(part, name, File::FNM_EXTGLOB | File::FNM_DOTMATCH)
      end
    end

    # Another process may read any of the tree if it is told where that is.
    def pass_on(*values)
      add('all', '') if values.inspect.match?(MENTION)
    end

    def data_file(function, location)
      before = Thread.current[:bridge_data]
      known = %w[yaml_data json_data eyaml_lookup_key].include?(function)
      Thread.current[:bridge_data] = known && location && in_tree(location.location)
      yield
    ensure
      Thread.current[:bridge_data] = before
    end

    # Ruby and Facter look for code in ways that no hook sees, and Puppet has begun already.
    def note_modules
      note('file', "#{ENVIRONMENT}/environment.conf")
      [ENVIRONMENT, *modules].each { |dir| note_module(dir) }
      ($LOADED_FEATURES + Puppet::Util::Autoload.loaded.values.map(&:first)).each { |file| note('file', file) }
    end

    def modules
      folders = Puppet.lookup(:current_environment).modulepath.select { |dir| in_tree(dir) && File.directory?(dir) }
      folders.flat_map { |dir| Dir.children(dir).map { |name| "#{dir}/#{name}" } }
    end

    def note_module(dir)
      note('file', "#{dir}/metadata.json") unless dir == ENVIRONMENT
      note('names', "#{dir}/lib", '/')
      %w[lib/facter facts.d].each { |name| note('all', "#{dir}/#{name}") }
      @libraries << "#{in_tree(dir)}/lib/"
    end
  end

  # Hooks on the ways in which Ruby reaches a file.
  module Hooks
    CONTENT = %i[stat lstat size size? zero? empty? mtime ctime readlink realpath].freeze
    EXISTENCE = %i[exist? file? directory? symlink? readable? executable? writable? ftype].freeze
    CHILDREN = %i[system spawn exec ` popen].freeze

    class << self
      def before(target, *names, &hook)
        wrapper = Module.new
        names.select { |name| target.method_defined?(name) || target.private_method_defined?(name) }.each do |name|
          wrapper.define_method(name) { |*args, &block| BridgeInputs.safely(hook, args).then { super(*args, &block) } }
          wrapper.send(:ruby2_keywords, name)
          wrapper.send(:private, name) if target.private_method_defined?(name)
        end
        target.prepend(wrapper)
      end

      def reads(kind, target, *names)
        before(target, *names) { |args| BridgeInputs.note(kind, args[0]) }
      end

      def watch_files
        [File, FileTest].map(&:singleton_class).each do |target|
          reads('file', target, *CONTENT)
          reads('exists', target, *EXISTENCE)
        end
        reads('file', IO.singleton_class, :open, :sysopen, :read, :binread, :readlines, :foreach, :copy_stream)
        reads('file', File, :initialize)
        [Object, Kernel.singleton_class].each { |target| reads('file', target, :open) }
      end

      def watch_folders
        reads('exists', Dir.singleton_class, :exist?)
        reads('list', Dir.singleton_class, :new, :open, :entries, :children, :each_child, :foreach, :empty?)
        before(Dir.singleton_class, :glob, :[]) do |args|
          base = args.grep(Hash).dig(0, :base)
          args.flatten.grep_v(Hash).grep_v(Integer).each { |pattern| BridgeInputs.glob(pattern, base) }
        end
      end

      def watch_code
        TracePoint.trace(:script_compiled) { |point| BridgeInputs.note('file', point.instruction_sequence.path) }
        TracePoint.trace(:raise) { |point| BridgeInputs.add('all', '') if point.raised_exception.is_a?(SyntaxError) }
      end

      def watch_children
        [Object, *[Kernel, Process, IO].map(&:singleton_class)].each do |target|
          before(target, *CHILDREN) { |args| BridgeInputs.pass_on(args, ENV.values, File.absolute_path('.')) }
        end
      end
    end
  end

  # Every lookup makes one of these.
  module Key
    def initialize(*)
      super
      BridgeInputs.add('key', root_key.b)
    end
  end

  # Hiera's own backends use only the keys that are asked for.
  module Backend
    private

    def call_data_hash_function(_context, _invocation, location)
      BridgeInputs.data_file(function_name, location) { super }
    end

    def lookup_key(*args)
      args.size == 4 ? BridgeInputs.data_file(function_name, args[2]) { super } : super
    end
  end

  # A resource can write the tree's path into a script.
  module Catalog
    def to_ral
      declared = name == 'Settings' ? [] : resources.select(&:builtin_type?)
      BridgeInputs.pass_on(declared.map { |resource| resource.to_hash.reject { |key, _| key == :source }.values })
      super
    end
  end

  begin
    File.write(FILE, '')
    Puppet::Pops::Lookup::DataHashFunctionProvider.prepend(Backend)
    Puppet::Pops::Lookup::LookupKeyFunctionProvider.prepend(Backend)
    Puppet::Pops::Lookup::LookupKey.prepend(Key)
    Puppet::Resource::Catalog.prepend(Catalog)
    %i[watch_files watch_folders watch_code watch_children].each { |step| Hooks.send(step) }
    note_modules
  rescue StandardError # another Ruby or Puppet than this was written for
    FileUtils.rm_f(FILE)
  end
end
