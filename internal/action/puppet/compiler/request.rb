# frozen_string_literal: true

%w[compile log secrets choices exports puppetdb file_server foresight cycles deferred outside private scene
   warm].each { |name| require_relative name }

module Bridge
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
      @scene = Scene.new(request)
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
      @scene.enter(->(entry) { @trace << entry }) { work }
    rescue NoMemoryError
      { error: "the compile needs more than the limit of #{MAX_MEMORY >> 30} GiB of memory; look for code that loops" }
    rescue StandardError, ScriptError, SystemStackError => e
      { error: Bridge.refusal || e.message }
    end

    def work
      return { for_host: FileServer.new(@request).answer } if @request['metadata'] || @request['content']
      return process_report if @request['report']
      return { answer: Compile.look_up(@scene.node, @request['rules'], @request['question']) } if @request['question']

      compile
    end

    def compile
      whole = Compile.catalog(@scene.node, @request['rules'])
      catalog = whole.filter(&:virtual?)
      @request['mounts'] = FileServer.mounts(catalog)
      reply = { mounts: @request['mounts'], private: Private.texts(@trace, @request['public_keys']) }
      reply.update(for_host(catalog), for_others(whole), redacted: redacted(catalog))
      @request['find_cycle'] ? reply.update(find_cycle(catalog)) : reply
    end

    def for_host(catalog)
      foresight = Foresight.new(@request)
      given = { catalog: render(catalog), deferred: Deferred.needs(catalog), server: SETUP['name'] }
      { for_host: given.update(foresight.of(catalog)), served: foresight.served }
    end

    def for_others(whole)
      { classes: whole.classes - ['settings'], exports: Exports.of(whole), stored: PuppetDB.stored(whole) }
    end

    # Gives the parameters whose values Puppet never logs, such as a user's password, by type.
    def redacted(catalog)
      catalog.resources.uniq(&:type).select(&:builtin_type?).to_h do |resource|
        type = Puppet::Type.type(resource.type)
        [resource.type, type ? type.allattrs.select { |name| type.attrclass(name).method_defined?(:is_sensitive) } : []]
      end
    end

    def find_cycle(catalog)
      { cycle: scrub(Cycles.first(catalog)) }
    rescue StandardError, ScriptError => e
      { no_graph: scrub(e.message) }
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
