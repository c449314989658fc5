# frozen_string_literal: true

module Bridge
  # Keeps the syntax trees of the site's manifests and EPP. They depend on nothing but their
  # file, and the files are read-only, so every fork can start with them.
  module Parsed
    # Both kinds of file are parsed here.
    module Parser
      def parse_file(file)
        Parsed.fetch(self, file) { super }
      end
    end

    KINDS = [Puppet::Pops::Parser::EvaluatingParser, Puppet::Pops::Parser::EvaluatingParser::EvaluatingEppParser].freeze

    @trees = {}
    @misses = []

    class << self
      attr_reader :misses

      def fetch(parser, file)
        key = "#{KINDS.index(parser.class)}#{file}"
        return @trees[key].tap { Watch.tell(:file, file) } if @trees.key?(key)

        # A file that draws a warning is parsed for each node, so that each gets the warning.
        warnings = Log.lines.size
        yield.tap { @misses << key if Log.lines.size == warnings && Bridge.in_tree(file) }
      end

      def learn(keys)
        keys.each { |key| @trees[key] = KINDS[key[0].to_i].new.parse_file(key[1..]) }
        GC.start unless keys.empty? # or else each fork would collect the same garbage
      end
    end

    Bridge.attach(Puppet::Pops::Parser::EvaluatingParser, Parser)
  end

  # Loads the parts of Puppet that it would otherwise load during each compile.
  module Warm
    MANIFEST = <<~'PUPPET'
      class warm(Optional[Hash[String, Integer]] $a = lookup('a', undef, undef, undef)) {
        [1].each |$n| { file { "/${n}": content => Sensitive(inline_template('<%= 1 %>')) } }
        package { 'a': } -> service { 'a': } ~> exec { inline_epp('/<%= 1 %>'): }
        user { 'a': } -> group { 'a': } -> notify { 'a': }
      }
      include warm
    PUPPET

    LIBRARIES = %w[erb tempfile digest/sha2 openssl securerandom ipaddr puppet/provider/parsedfile].freeze
    TERMINI = { Puppet::Node => %i[plain exec], Puppet::FileServing::Metadata => %i[file_server] }.freeze

    def self.start
      LIBRARIES.each { |name| require name }
      TERMINI.each { |model, names| names.each { |name| model.indirection.terminus(name) } }
      environment = Puppet::Node::Environment.create(:warm, [])
      loader = Puppet::Environments::Static.new(environment)
      Puppet.override(environments: loader, current_environment: environment) { compile(environment) }
      Watch.start
      GC.start
    end

    def self.compile(environment)
      global = Puppet[:hiera_config]
      Puppet[:hiera_config] = '/nonexistent'
      Puppet[:code] = MANIFEST
      node = Puppet::Node.new('warm', environment: environment, facts: Puppet::Node::Facts.new('warm'))
      Puppet::Parser::Compiler.compile(node).render(:rich_data_json)
    ensure
      Puppet[:hiera_config] = global
      Puppet[:code] = ''
      Log.lines.clear
    end
  end
end
