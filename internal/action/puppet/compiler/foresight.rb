# frozen_string_literal: true

module Bridge
  # Works out what a host will ask the file server as it applies a catalog, so that the answers can go
  # with the catalog. A wrong guess costs only time, since the host then asks for itself.
  class Foresight
    # What a File resource has if it does not say.
    DEFAULTS = { links: 'manage', source_permissions: 'ignore' }.freeze
    SEARCH_DEFAULTS = { recurselimit: nil, max_files: 0, ignore: nil }.freeze

    # By resource, what the file server has at its sources, as catalog.Served takes it.
    attr_reader :served

    def initialize(request)
      @served = {}
      @server = FileServer.new(request)
      @defaults = DEFAULTS.merge(checksum: request['digest'])
      @answers = {}
    end

    # Gives the metadata that the catalog's sources will need, and the files that they may.
    def of(catalog)
      wanted = catalog.resources.flat_map { |resource| for_resource(resource) }
      { metadata: @answers.to_a, wanted: wanted }
    end

    private

    def for_resource(resource)
      paths = Bridge.served_sources(resource).map { |url| url.sub(%r{\Apuppet://[^/]*}, '').sub(%r{/+\z}, '') }
      return [] if paths.empty?

      @seen = @served[resource.ref] = []
      resource.type == 'File' ? for_file(resource, paths) : for_provider(paths)
    end

    def for_provider(paths)
      path = paths.find { |candidate| ask('find', candidate, {}) } or return []
      wanted(path, ask('find', path, { links: 'follow' })) || []
    end

    def for_file(resource, paths)
      options = options_of(resource, @defaults)
      path = paths.find { |candidate| ask('find', candidate, options) }
      return [] if path.nil? || resource[:ensure].to_s == 'absent'

      files = below(resource, paths, options).merge('.' => wanted(path, ask('find', path, options)))
      files.compact.map { |name, file| file.merge(target(resource, name)) }
    end

    def options_of(resource, defaults)
      options = defaults.to_h { |name, default| [name, resource[name] || default] }
      options[:ignore] &&= Array(options[:ignore])
      options.transform_keys { |name| name == :checksum ? :checksum_type : name }
    end

    def target(resource, name)
      { target: File.expand_path("./#{name}", (resource[:path] || resource.title).to_s),
        replace: !%w[false no].include?(resource[:replace].to_s) }
    end

    def below(resource, paths, options)
      return {} unless %w[true remote].include?(resource[:recurse].to_s)

      options = options.merge(options_of(resource, SEARCH_DEFAULTS), recurse: true)
      folders = paths.lazy.filter_map { |path| folder(path, options) }
      (resource[:sourceselect].to_s == 'all' ? folders.to_a : folders.first(1)).reverse.reduce({}, :merge)
    end

    def folder(path, options)
      ask('search', path, options)&.to_h do |data|
        [data['relative_path'], wanted("#{path}/#{data['relative_path']}", data)]
      end
    end

    def wanted(path, data)
      data.slice('digest', 'size').merge('path' => path) if data&.key?('digest')
    end

    def ask(verb, path, options)
      question = Plain.file_question(verb, path, options)
      answer = @answers[question] ||= @server.metadata(question)
      @seen << answer if answer[:error]
      answer[:found].tap { |found| @seen.concat([found].flatten.compact.map { |data| lasting(data) }) }
    end

    # A folder's checksum is the time at which it was copied.
    def lasting(data)
      name = data['relative_path'] || '.'
      data.slice('type', 'digest', 'size', 'mode', 'owner', 'group', 'destination').merge(
        name: name, in_tree: Bridge.in_tree(File.join(data['path'], name).chomp('/.')),
        checksum: (data.dig('checksum', 'value') if data['type'] == 'file')
      )
    end
  end
end
