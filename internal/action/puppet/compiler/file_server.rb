# frozen_string_literal: true

require 'digest'
require 'puppet/file_serving/configuration'
require 'puppet/file_serving/metadata'

module Bridge
  # Answers a host from Puppet's own file server. host/lib/bridge/files.rb is the other side.
  class FileServer
    OPTIONS = %w[links checksum_type source_permissions recurse recurselimit max_files ignore].freeze
    SYMBOLS = %i[links source_permissions].freeze
    MAX_CONTENT = 8 << 20

    # Puppet drops a mount that it cannot read, and a host would then try its next source.
    module Mount
      def path=(path)
        super
      rescue ArgumentError => e
        FileServer.broken[name] = e.message
        raise
      end
    end

    class << self
      def broken
        @broken ||= {}
      end

      # Gives the mounts that a catalog's resources name. A host may use no others.
      def mounts(catalog)
        values = catalog.resources.select(&:builtin_type?).map { |one| one.to_hash.merge(content: nil) }
        texts(values).filter_map { |text| text.b[%r{\Apuppet://[^/]*/([-\w]+)}, 1] }.uniq
      end

      private

      def texts(value)
        case value
        when String then [value]
        when Array then value.flat_map { |item| texts(item) }
        when Hash then texts(value.values)
        when Plain::SENSITIVE then texts(value.unwrap)
        else value.respond_to?(:arguments) ? texts(value.arguments) : [] # Deferred
        end
      end
    end

    def initialize(request)
      @request = request
    end

    def answer
      @request['metadata'] ? metadata(@request['metadata']) : content(@request['content'])
    end

    def metadata((verb, path, options))
      found = serve(verb == 'search' ? :search : :find, path, options.slice(*OPTIONS))
      { found: found.is_a?(Array) ? found.map { |one| describe(one) } : found && describe(found) }
    rescue StandardError => e
      { error: e.message }
    end

    private

    def serve(verb, path, options)
      options = symbolic(options).update(environment: Puppet.lookup(:current_environment), node: @request['certname'])
      indirection = Puppet::FileServing::Metadata.indirection
      request = indirection.request(verb, path.delete_prefix('/'), nil, options)
      check_mount(request)
      indirection.terminus(:file_server).send(verb, request) || refuse_unreadable(request)
    end

    def symbolic(options)
      options.to_h { |name, value| [name.to_sym, SYMBOLS.include?(name.to_sym) ? value.to_sym : value] }
    end

    def check_mount(request)
      name = request.key[%r{\A[^/]*}]
      return if COMMON_MOUNTS.include?(name)
      raise "its catalog names no source in the mount #{name}" unless @request['mounts']&.include?(name)

      Puppet::FileServing::Configuration.configuration
      problem = FileServer.broken[name] or return
      raise "the mount #{name} is out of reach for the user #{Etc.getpwuid.name}: #{problem}"
    end

    # Puppet takes a file that it may not reach for one that is not there, and the host would try its next source.
    def refuse_unreadable(request)
      mount, name = Puppet::FileServing::Configuration.configuration.split_path(request)
      File.stat(File.join(mount.path(request.node), name.to_s)) && nil if mount.respond_to?(:path)
    rescue Errno::ENOENT, Errno::ENOTDIR
      nil
    end

    def describe(found)
      data = found.to_data_hash
      as_shipped(data, found.full_path) if Bridge.in_tree(found.full_path)
      return data unless found.ftype == 'file'

      digest = found.checksum[/\A\{sha256\}(.*)/, 1] || Digest::SHA256.file(found.full_path).hexdigest
      data.merge('digest' => digest, 'size' => File.size(found.full_path))
    end

    # The code here is a copy, which belongs to this user and was made just now.
    def as_shipped(data, path)
      data.update('owner' => 0, 'group' => 0)
      return unless data.dig('checksum', 'type') == 'ctime' && data['type'] == 'file'

      data['checksum']['value'] = "{ctime}#{File.mtime(path)}"
    end

    # Gives the next piece of each file in turn, for as many as fit.
    def content(offsets)
      room = MAX_CONTENT
      offsets.lazy.take_while { room.positive? }.map do |path, offset|
        found = serve(:find, path, 'links' => 'follow', 'checksum_type' => 'none')
        data = (File.binread(found.full_path, room, offset) if found&.ftype == 'file').to_s
        room -= data.bytesize
        [data].pack('m0')
      end.to_a
    end

    Bridge.attach(Puppet::FileServing::Mount::File, Mount)
  end
end
