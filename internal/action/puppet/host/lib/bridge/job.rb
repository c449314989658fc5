# frozen_string_literal: true

require 'open3'
require_relative 'bridge'

# The host's side of a run: what the bastion gave, and what goes back to it.
module Bridge
  HERE = 'this host'

  # Adds its result to Puppet's report, after a NUL.
  module Job
    FOLDER = ENV.fetch('BRIDGE_JOB')
    ENVIRONMENT = Dir.glob("#{FOLDER}/environments/*").first
    TREE = File.dirname(File.readlink(ENVIRONMENT))
    NODE, RULES, RUN = %w[node rules run].map { |name| JSON.parse(File.read("#{FOLDER}/#{name}.json")) }
    RESULT = { 'version' => Puppet.version } # rubocop:disable Style/MutableConstant

    Bridge.places = { "#{ENVIRONMENT}/" => 'code/', "#{TREE}/" => '', "#{File.realpath(TREE)}/" => '' }

    # Runs a block when Puppet ends, and not when a child that it has forked does. The last one given runs first.
    def self.finally
      process = Process.pid
      at_exit { yield if Process.pid == process }
    end

    finally do
      result = JSON.generate(RESULT.merge('refusal' => Bridge.refusal), max_nesting: false)
      File.write("#{FOLDER}/report", "\0#{result}", mode: 'ab')
    end

    # The question goes on standard input, since it may hold a secret.
    def self.ask(question)
      text = JSON.generate(question, max_nesting: false)
      answer, status = Open3.capture2('sh', '-c', 'set -- "$(cat)"; . "$0"', "#{FOLDER}/ask", stdin_data: text)
      raise Puppet::Error, answer.strip unless status.success?

      JSON.parse(answer, max_nesting: false)
    end

    # Without this file, the bastion takes the host to depend on all of the tree.
    def self.record_inputs
      file = "#{FOLDER}/inputs"
      File.write(file, '')
      Inputs.start do |entry|
        # It is opened each time, since a child closes what it inherits.
        File.open(file, File::WRONLY | File::APPEND, binmode: true) { |inputs| inputs.write(entry) }
      rescue SystemCallError
        FileUtils.rm_f(file)
      end
    end

    # Puppet read these before any hook was there, and Facter looks for its own in ways that none sees.
    def self.note_code
      modules = Inputs.note_modules(ENVIRONMENT, Puppet.lookup(:current_environment).modulepath)
      facts = modules.product(%w[lib/facter facts.d]).map { |parts| parts.join('/') }
      facts.each { |dir| Inputs.note('all', dir) }
      read = ["#{ENVIRONMENT}/environment.conf", *loaded, *facts.flat_map { |dir| Dir.glob("#{dir}/*") }]
      read.each { |file| Watch.tell(:file, file) if Bridge.in_tree(file) }
    end

    def self.loaded
      $LOADED_FEATURES + Puppet::Util::Autoload.loaded.values.map(&:first)
    end
  end
end
