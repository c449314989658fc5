# frozen_string_literal: true

require 'etc'
%w[bridge watch inputs plain sources machine place].each { |name| require_relative name }

module Bridge
  # Stands where PuppetDB's terminus stood on a master. Only the bastion has a source of answers.
  module Queries
    NO_SOURCE = 'puppetdb_query needs PuppetDB, which bridge stands in for only when it compiles on the bastion; ' \
                'set puppet.compile: bastion in bridge.yaml'
    NO_SERVER = 'there is no PuppetDB server for Puppet::Util::Puppetdb%s to use; call puppetdb_query instead'
    # The functions of the puppetdbquery module, each with the query that replaces it.
    OLD = { 'query_nodes' => 'inventory[certname] { %s }', 'query_facts' => 'inventory[certname, facts] { %s }',
            'query_resources' => 'resources { type = "TYPE" and certname in inventory[certname] { %s } }',
            'puppetdb_lookup_key' => 'inventory[certname] { %s }' }.freeze
    OLD_TERM = /(\w[\w:]*)\[["']?([^\]"']+)["']?\]|([\w.]+)\s*(!?=|~|[<>]=?)\s*("[^"]*"|[^\s()]+)|\bnot\b/.freeze
    EXAMPLE = 'Class[Apache] and os.family=Debian'
    QUERY = 'Variant[String[1], Array[Data, 1]]'
    NAMES = ['puppetdb_query', *OLD.keys].to_set.freeze

    # Every loader asks this one first. So all kinds of code find these functions, and as on
    # a master, a module's function of the same name does not replace them.
    module Loader
      def load_typed(name)
        name.type == :function && NAMES.include?(name.name) ? Queries.entry(name, self) : super
      end
    end

    # Stands in for Puppet::Util::Puppetdb, for code that uses it directly.
    module Library
      def self.query_puppetdb(query)
        Queries.call('puppetdb_query', query)
      end

      def self.config
        Bridge.refuse(format(NO_SERVER, '.config'))
      end

      def self.const_missing(name)
        Bridge.refuse(format(NO_SERVER, "::#{name}"))
      end
    end

    @entries = {}

    class << self
      attr_accessor :node

      def install(source = nil)
        return if installed?

        @source = source
        Bridge.attach(Puppet::Pops::Loader::StaticLoader, Loader)
        Puppet::Util.const_set(:Puppetdb, Library) unless Puppet::Util.const_defined?(:Puppetdb, false)
        $LOADED_FEATURES.push(*['', '/config', '/http', '/command'].map { |part| "puppet/util/puppetdb#{part}.rb" })
      end

      def installed?
        defined?(@source)
      end

      def entry(name, loader)
        @entries[name] ||= Puppet::Pops::Loader::Loader::NamedEntry.new(name, function(name.name, loader), __FILE__)
      end

      def call(name, query)
        Bridge.refuse("bridge has no #{name}; write #{replacement(name, query)} in a manifest") if OLD.key?(name)
        Bridge.refuse(NO_SOURCE) unless @source
        answer(query)
      end

      private

      def answer(query)
        @source.answer(query, node)
      rescue Puppet::Error, JSON::JSONError => e
        Bridge.refuse(e.message)
      end

      def function(name, loader)
        Puppet::Functions.create_loaded_function(name, loader) do
          dispatch(:query) { OLD.key?(name) ? repeated_param('Any', :args) : param(QUERY, :query) }
          define_method(:query) { |query = nil, *| Queries.call(name, query) }
        end.new(nil, loader)
      end

      def replacement(name, query)
        known = query.is_a?(String) && query.gsub(OLD_TERM, '').match?(/\A(and|or|[\s()])*\z/)
        terms = (known ? query : EXAMPLE).gsub(OLD_TERM) { term(*Regexp.last_match.captures) }
        "#{'a query such as ' unless known}puppetdb_query('#{format(OLD[name], terms)}')"
      end

      def term(type, title, fact, operator, value)
        return "facts.#{fact} #{operator} #{value.match?(/\A(".*"|true|false|\d+)\z/) ? value : value.inspect}" if fact
        return '!' unless type

        type = capitalized(type)
        "resources { type = #{type.inspect} and title = #{(type == 'Class' ? capitalized(title) : title).inspect} }"
      end

      def capitalized(name)
        name.split('::').map(&:capitalize).join('::')
      end
    end
  end

  # Compiles a node, or answers a question about it, under the rules that hold in both places.
  module Compile
    # Where the site has chosen the host, there is no such function, as for puppet apply, and a call says why.
    module Evaluator
      def call_function(name, *)
        Compile.refuse_query(name)
        super
      end

      def external_call_function(name, *)
        Compile.refuse_query(name)
        super
      end
    end

    # Lets the collectors of ignored types find nothing, not even the host's own exports.
    module Collector
      def evaluate
        !Compile.ignores?(@type) && super
      end
    end

    # Code that manages libdir means the host's own.
    module Scope
      private

      def lookup_qualified_variable(name, *)
        (Compile.libdir if name.delete_prefix('::') == 'settings::libdir') || super
      end
    end

    class << self
      attr_accessor :libdir

      # The rules are a job's or a request's: guard, master_config, and the ignored types.
      def catalog(node, rules, &compile)
        @ignored = rules['ignored']
        Queries.node = node
        Queries.install if rules['guard']
        compile ||= -> { Puppet::Parser::Compiler.compile(node) }
        catalog = rules['guard'] ? Place.guard(rules, &compile) : compile.call
        raise Refusal, Bridge.refusal if Bridge.refusal

        catalog.tap { refuse_remote_buckets(catalog) unless rules['masterless'] }
      end

      # Looks a key up. The manifest is compiled first, since a hierarchy may use its variables.
      def look_up(node, rules, question)
        compiler = Puppet::Parser::Compiler.new(node)
        answer = { 'compile_error' => error_of { catalog(node, rules) { compiler.compile } } }
        scopes = compiler.topscope.instance_variable_get(:@class_scopes).values
        scope = scopes.find { |s| s.resource&.type == 'Node' } || compiler.topscope
        Puppet.override(compiler.context_overrides) { answer.merge(search(scope, question)) }
      end

      def ignores?(type)
        !(@ignored & ['*', type.downcase]).empty?
      end

      def refuse_query(function)
        Queries.call(function, nil) if Queries::NAMES.include?(function) && !Queries.installed?
      end

      private

      def refuse_remote_buckets(catalog)
        remote = catalog.resources.select { |resource| remote_bucket?(resource) }.map(&:title)
        user = catalog.resources.find { |resource| resource.type == 'File' && remote.include?(resource[:backup]) }
        return unless user

        Bridge.refuse("#{user} is backed up to a master, by Filebucket[#{user[:backup]}]; " \
                      "give that a local path, or set backup => false#{user.error_context}")
      end

      def remote_bucket?(resource)
        resource.type == 'Filebucket' && (resource[:path].to_s == 'false' || (resource[:server] && !resource[:path]))
      end

      def error_of
        yield
        nil
      rescue Puppet::Error => e
        Bridge.refusal || e.message
      end

      def search(scope, question)
        explainer = Puppet::Pops::Lookup::Explainer.new(false, false)
        invocation = Puppet::Pops::Lookup::Invocation.new(scope, {}, {}, explainer)
        absent = Object.new
        value = Puppet::Pops::Lookup.lookup(question['key'], nil, absent, true, question['merge'], invocation)
        found = !absent.equal?(value)
        shown = Plain.of(value) { |secret| question['reveal'] ? Plain.of(secret.unwrap) : secret.to_s } if found
        { 'found' => found, 'value' => shown, 'explain' => explainer.explain }
      end
    end

    Bridge.attach(Puppet::Parser::Scope, Scope)
    Bridge.attach(Puppet::Pops::Evaluator::EvaluatorImpl, Evaluator)
    Bridge.attach(Puppet::Pops::Evaluator::Collectors::ExportedCollector, Collector)
  end
end
