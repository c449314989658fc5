# frozen_string_literal: true

%w[compile warm secrets choices exports file_server deferred].each { |name| require_relative name }

module Bridge
  # Keeps what Puppet logs, as its console would print it.
  module Log
    def self.lines
      @lines ||= []
    end

    Puppet::Util::Log.newdesttype(:bridge) do
      def handle(message)
        level = { err: 'Error', crit: 'Critical', emerg: 'Emergency' }.fetch(message.level) { |name| name.capitalize }
        Log.lines << "#{level}: #{"#{message.source}: " unless message.source == 'Puppet'}#{message}"
      end
    end
    Puppet::Util::Log.newdestination(:bridge)
  end

  # One request, in a process of its own. protocol.go describes it and its reply.
  class Request
    def self.serve
      started = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
      reply = new(Channel.receive).reply
      cost = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) - started
      yield
      Channel.reply(reply.merge(cost: cost))
    end

    def initialize(request)
      @request = request
      @trace = ''.b
    end

    def reply
      result = Secrets.given(@request) { attempt }
      result.merge(log: Log.lines.map { |line| scrub(line) }, error: scrub(result[:error]), choices: Choices.made,
                   secrets: Secrets.texts.map { |text| [text].pack('m0') }, trace: [@trace].pack('m0'))
    end

    private

    def scrub(text)
      text.to_s.dup.force_encoding('UTF-8').scrub
    end

    def attempt
      enter { work }
    rescue NoMemoryError
      { error: "the compile needs more than the limit of #{MAX_MEMORY >> 30} GiB of memory; look for code that loops" }
    rescue StandardError, ScriptError, SystemStackError => e
      { error: Bridge.refusal || e.message }
    end

    def work
      return { for_host: FileServer.new(@request).answer } if @request['metadata'] || @request['content']
      return process_report if @request['report']
      return { answer: Compile.look_up(node, @request['rules'], @request['question']) } if @request['question']

      compile
    end

    def enter(&work)
      environment = make_environment(**@request['environment'].transform_keys(&:to_sym))
      certificate = Struct.new(:custom_extensions).new(@request['extensions'].map { |k, v| { 'oid' => k, 'value' => v } })
      trusted = Puppet::Context::TrustedInformation.remote(true, @request['certname'], certificate)
      loader = Puppet::Environments::StaticDirectory.new(environment.name, @folder, environment)
      Puppet.override(environments: loader, current_environment: environment, trusted_information: trusted) do
        Inputs.start(outside_except: SETUP['files']) { |entry| @trace << entry }
        Inputs.note_modules(@folder, environment.modulepath)
        work.call
      end
    end

    def make_environment(name:, folder:, manifest:, modulepath:, places:)
      @folder = folder
      Bridge.places = places.to_h
      Puppet[:log_level] = @request['debug'] ? 'debug' : 'notice'
      Puppet[:environment] = name
      Puppet[:environmentpath] = File.dirname(folder)
      environment = Puppet::Node::Environment.create(name.to_sym, modulepath, manifest)
      $LOAD_PATH.concat(modulepath.flat_map { |dir| Dir.glob('*/lib', base: dir).map { |lib| File.join(dir, lib) } })
      environment
    end

    def node
      @node ||= begin
        facts = Puppet::Node::Facts.new(@request['certname'], @request['facts'].merge(@request['given']))
        found = Puppet::Node.indirection.terminus(classifier).find(node_request(facts))
        found.environment = Puppet.lookup(:current_environment)
        found.trusted_data = Puppet.lookup(:trusted_information).to_h
        found.add_server_facts(server_facts)
        Choices.start(found)
        found
      end
    end

    def node_request(facts)
      options = { environment: Puppet.lookup(:current_environment), facts: facts }
      Puppet::Node.indirection.request(:find, @request['certname'], nil, options)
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

    def compile
      version = @request['version'] # what bridge made of config_version
      Bridge.attach(Puppet::Resource::TypeCollection, Module.new { define_method(:version) { version } }) if version
      whole = Compile.catalog(node, @request['rules'])
      catalog = whole.filter(&:virtual?)
      for_host = { catalog: render(catalog), deferred: Deferred.needs(catalog), server: SETUP['name'] }
      for_host.update(FileServer.new(@request).foresee(catalog))
      { for_host: for_host, classes: whole.classes - ['settings'], exports: Exports.of(whole) }
    end

    # JSON holds only UTF-8, and Puppet sends binary text as Binary.
    def render(catalog)
      catalog.resources.each do |resource|
        resource.each { |name, value| resource[name] = value.b if value.is_a?(String) && !value.valid_encoding? }
      end
      catalog.render(:rich_data_json)
    end

    def process_report
      require 'puppet/reports'
      report = Puppet::Transaction::Report.convert_from(:yaml, @request['report'])
      report.host = @request['certname']
      @request['processors'].each do |name|
        report.dup.extend(Puppet::Reports.report(name) || raise('there is no such processor')).process
      rescue StandardError, ScriptError => e
        Puppet.warning("the report processor #{name} failed on the bastion: #{e.message}")
      end
      {}
    end
  end
end
