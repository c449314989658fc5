# frozen_string_literal: true

require 'socket'
require 'zlib'

module Bridge
  # Tells its listeners of each way in which Ruby reaches beyond its process. The events are:
  #
  #   :file, :exists, :list  a path is read, looked for, or listed
  #   :glob                  a pattern is matched, with the folder that it starts at
  #   :write                 a path is changed
  #   :program, :socket      with the call's arguments
  #   :lost                  a listener failed, so it has missed something
  module Watch
    READS = %i[file exists list glob].freeze
    CONTENT = %i[stat lstat size size? zero? empty? mtime ctime readlink realpath].freeze
    EXISTENCE = %i[exist? file? directory? symlink? readable? executable? writable? ftype].freeze
    CHANGES = %i[write binwrite rename unlink delete symlink link chmod chown truncate mkfifo utime].freeze
    PROGRAMS = %i[system spawn exec fork ` popen].freeze
    WRITING = File::WRONLY | File::RDWR

    @listeners = []

    class << self
      def listen(&listener)
        @listeners << listener
      end

      def start
        %i[watch_files watch_opening watch_folders watch_code watch_programs watch_sockets].each { |step| send(step) }
      end

      # Runs a block of bridge's own, of which no listener hears.
      def unseen
        before = Thread.current[:bridge_unseen]
        Thread.current[:bridge_unseen] = true
        yield
      ensure
        Thread.current[:bridge_unseen] = before
      end

      # A fault in a listener must not change what Puppet does.
      def tell(event, *about)
        return if Thread.current[:bridge_unseen]

        unseen { @listeners.each { |listener| listener.call(event, *about) } }
      rescue Refusal
        raise
      rescue StandardError
        tell(:lost) unless event == :lost
      end

      # Calls a hook with the arguments of some methods, before each of them runs.
      def before(target, *names, &hook)
        wrapper = Module.new
        names.select { |name| target.method_defined?(name) || target.private_method_defined?(name) }.each do |name|
          wrapper.define_method(name) { |*args, &block| hook.call(args).then { super(*args, &block) } }
          wrapper.send(:ruby2_keywords, name)
          wrapper.send(:private, name) if target.private_method_defined?(name)
        end
        target.prepend(wrapper)
      end

      private

      def path_of(value)
        path = value.respond_to?(:to_path) && !value.is_a?(IO) ? value.to_path : value
        path if path.is_a?(String) && !path.include?("\0")
      end

      def paths(event, target, *names)
        before(target, *names) { |args| (path = args.filter_map { |arg| path_of(arg) }.first) && tell(event, path) }
      end

      def opens(args)
        path = path_of(args[0]) or return
        return tell(:program, args) if path.start_with?('|')

        mode = args[1].is_a?(Hash) ? args[1][:mode] : args[1]
        writes = mode.is_a?(Integer) ? mode.anybits?(WRITING) : mode.to_s.match?(/\A[^:]*[wa+]/)
        tell(writes ? :write : :file, path)
      end

      def watch_files
        [File, FileTest].map(&:singleton_class).each do |target|
          paths(:file, target, *CONTENT)
          paths(:exists, target, *EXISTENCE)
        end
        paths(:file, Zlib::GzipReader.singleton_class, :open)
        paths(:write, File.singleton_class, *CHANGES)
        paths(:write, IO.singleton_class, :write, :binwrite)
      end

      def watch_opening
        before(IO.singleton_class, :read, :binread, :readlines, :foreach, :copy_stream) { |args| opens(args.take(1)) }
        before(File, :initialize) { |args| opens(args) }
        [Object, Kernel.singleton_class, IO.singleton_class].each { |t| before(t, :open, :sysopen) { |a| opens(a) } }
      end

      def watch_folders
        paths(:exists, Dir.singleton_class, :exist?)
        paths(:list, Dir.singleton_class, :new, :open, :entries, :children, :each_child, :foreach, :empty?)
        paths(:write, Dir.singleton_class, :mkdir, :rmdir)
        before(Dir.singleton_class, :glob, :[]) do |args|
          base = args.grep(Hash).dig(0, :base)
          args.flatten.filter_map { |arg| path_of(arg) }.each { |pattern| tell(:glob, pattern, base) }
        end
      end

      def watch_code
        TracePoint.trace(:script_compiled) do |point|
          path = point.instruction_sequence.path
          tell(:file, path) if path.start_with?('/') && Bridge.in_tree(path)
        end
        TracePoint.trace(:raise) { |point| tell(:lost) if point.raised_exception.is_a?(SyntaxError) }
      end

      def watch_programs
        [Object, *[Kernel, Process, IO].map(&:singleton_class)].each do |target|
          before(target, *PROGRAMS) { |args| tell(:program, args) }
        end
        before(Puppet::Util::Execution.singleton_class, :execute) { |args| tell(:program, args.take(1)) }
      end

      def watch_sockets
        [Socket, TCPSocket, UDPSocket, UNIXSocket].each { |kind| before(kind, :initialize) { |a| tell(:socket, a) } }
        [Socket, IPSocket, Addrinfo].map(&:singleton_class).each do |target|
          before(target, :getaddrinfo, :getaddress, :gethostbyname, :gethostname) { |args| tell(:socket, args) }
        end
      end
    end
  end
end
