# frozen_string_literal: true

module Bridge
  # Sets up what a master knew as it served a host: the environment, the certificate and the node.
  class Scene
    Certificate = Struct.new(:custom_extensions)

    def initialize(request)
      @request = request
      @name, @folder, @manifest, @modulepath, places, exits =
        request['environment'].values_at('name', 'folder', 'manifest', 'modulepath', 'places', 'exits')
      Bridge.places = places.to_h
      Bridge.exits = exits.map(&:b)
      Compile.libdir = request['libdir']
    end

    # Runs a block for the host, and gives each entry of the trace to keep.
    def enter(keep)
      configure
      @environment = Puppet::Node::Environment.create(@name.to_sym, @modulepath, @manifest)
      loader = Puppet::Environments::StaticDirectory.new(@environment.name, @folder, @environment)
      Puppet.override(environments: loader, current_environment: @environment, trusted_information: trusted) do
        watch(keep)
        yield
      end
    end

    def node
      fix_version(@request['version']) if @request['version']
      classify.tap do |node|
        node.environment = @environment
        node.trusted_data = Puppet.lookup(:trusted_information).to_h
        node.add_server_facts(server_facts)
        Choices.start(node)
      end
    end

    private

    def watch(keep)
      Outside.start(@folder)
      Private.start(@request['environment']['unshown'])
      Inputs.start(outside_except: SETUP['files'], &keep)
      Inputs.note_modules(@folder, @environment.modulepath)
    end

    def configure
      Puppet[:log_level] = @request['debug'] ? 'debug' : 'notice'
      Puppet[:environment] = @name
      Puppet[:environmentpath] = File.dirname(@folder)
      $LOAD_PATH.concat(@modulepath.flat_map { |dir| Dir.glob('*/lib', base: dir).map { |lib| File.join(dir, lib) } })
    end

    def trusted
      extensions = @request['extensions'].map { |name, value| { 'oid' => name, 'value' => value } }
      Puppet::Context::TrustedInformation.remote(true, @request['certname'], Certificate.new(extensions))
    end

    # bridge has run config_version.
    def fix_version(version)
      Bridge.attach(Puppet::Resource::TypeCollection, Module.new { define_method(:version) { version } })
    end

    def classify
      facts = Puppet::Node::Facts.new(@request['certname'], @request['facts'].merge(@request['given']))
      nodes = Puppet::Node.indirection
      nodes.terminus(classifier).find(nodes.request(:find, facts.name, nil, environment: @environment, facts: facts))
    end

    # bridge has run the ENC, and Puppet reads its answer.
    def classifier
      return :plain unless @request['enc']

      File.write("#{SECRETS}/.enc", 'exec cat "$0.yaml"')
      File.write("#{SECRETS}/.enc.yaml", @request['enc'])
      Puppet[:external_nodes] = "/bin/sh #{SECRETS}/.enc"
      :exec
    end

    # A host has no server, so a site that has not chosen the place has none here either.
    def server_facts
      own = @request['rules']['guard'] ? {} : SETUP['server']
      own.merge('serverversion' => Puppet.version)
    end
  end
end
