# frozen_string_literal: true

require 'digest'
require 'puppet/file_serving/metadata'

module Bridge
  # Answers a host from Puppet's own file server. host/lib/bridge/files.rb is the other side.
  class FileServer
    OPTIONS = %w[links checksum_type source_permissions recurse recurselimit max_files ignore].freeze
    SYMBOLS = %i[links source_permissions].freeze
    MAX_CONTENT = 8 << 20
    # What a File resource has if it does not say.
    DEFAULTS = { links: 'manage', source_permissions: 'ignore' }.freeze

    def initialize(request)
      @request = request
      @answers = {}
    end

    def answer
      @request['metadata'] ? metadata(@request['metadata']) : content(@request['content'])
    end

    # Gives the metadata that the catalog's sources will need, and the files that they may.
    def foresee(catalog)
      wanted = catalog.resources.flat_map do |resource|
        paths = Bridge.served_sources(resource).map { |url| url.sub(%r{\Apuppet://[^/]*}, '').sub(%r{/+\z}, '') }
        resource.type == 'File' ? for_file(resource, paths) : for_provider(paths)
      end
      { metadata: @answers.to_a, wanted: wanted }
    end

    private

    def for_provider(paths)
      paths.lazy.map { |path| wanted(path, ask('find', path, DEFAULTS.merge(links: 'follow'))) }.find(&:itself) || []
    end

    def for_file(resource, paths)
      options = DEFAULTS.to_h { |name, default| [name, resource[name] || default] }
      options[:checksum_type] = resource[:checksum] || @request['digest']
      path = paths.find { |candidate| ask('find', candidate, options) } or return []
      return [] if resource[:ensure].to_s == 'absent'

      files = %w[true remote].include?(resource[:recurse].to_s) ? below(resource, paths, options) : {}
      files['.'] = wanted(path, ask('find', path, options))
      files.compact.map { |name, file| file.merge(target(resource, name)) }
    end

    def target(resource, name)
      { target: File.expand_path("./#{name}", (resource[:path] || resource.title).to_s),
        replace: !%w[false no].include?(resource[:replace].to_s) }
    end

    def below(resource, paths, options)
      ignore = resource[:ignore] && Array(resource[:ignore])
      options = options.merge(recurse: true, recurselimit: resource[:recurselimit], max_files: resource[:max_files] || 0, ignore: ignore)
      paths.each_with_object({}) do |path, files|
        found = ask('search', path, options) or next
        found.each { |data| files[data['relative_path']] ||= wanted("#{path}/#{data['relative_path']}", data) }
        break files unless resource[:sourceselect].to_s == 'all'
      end
    end

    def wanted(path, data)
      data.slice('digest', 'size').merge('path' => path) if data&.key?('digest')
    end

    def ask(verb, path, options)
      question = Plain.file_question(verb, path, options)
      (@answers[question] ||= metadata(question))[:found]
    end

    def metadata((verb, path, options))
      found = serve(verb == 'search' ? :search : :find, path, options.slice(*OPTIONS))
      { found: found.is_a?(Array) ? found.map { |one| describe(one) } : found && describe(found) }
    rescue StandardError => e
      { error: e.message }
    end

    def serve(verb, path, options)
      options = options.to_h { |name, value| [name.to_sym, SYMBOLS.include?(name.to_sym) ? value.to_sym : value] }
      options.update(environment: Puppet.lookup(:current_environment), node: @request['certname'])
      indirection = Puppet::FileServing::Metadata.indirection
      request = indirection.request(verb, path.delete_prefix('/'), nil, options)
      indirection.terminus(:file_server).send(verb, request) || refuse_unreadable(request)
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
  end
end
