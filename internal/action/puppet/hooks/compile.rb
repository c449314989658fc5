# frozen_string_literal: true

require 'etc'
%w[bridge watch inputs plain sources machine place].each { |name| require_relative name }

module Bridge
  # Compiles a node, or answers a question about it, under the rules that hold in both places.
  module Compile
    QUERIES = %w[puppetdb_query query_nodes query_facts query_resources].to_set.freeze

    # Manifests and EPP call a function by the first of these methods, and ERB by the second.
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
        return unless QUERIES.include?(function)

        Bridge.refuse("#{function} needs PuppetDB; export the data and collect it, or pass it from the inventory " \
                      'in the play, as in facts: {backends: "{{ groups.web }}"}')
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
