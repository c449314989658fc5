# frozen_string_literal: true

require 'puppet/indirector/catalog/compiler'
require_relative '../../../bridge/compile'

module Puppet
  class Resource
    class Catalog
      # Compiles on the host. If the bastion has only a question, it answers that and applies nothing.
      class BridgeHost < Compiler
        Job = Bridge::Job
        NO_EXPORTS = 'which needs a compile on the bastion; in bridge.yaml, set puppet.compile: bastion, ' \
                     'or write %s: ignore under puppet.exports'

        # Gives $trusted what a master read from the agent's certificate.
        module Trusted
          def local(node)
            own = super
            new('remote', Puppet[:certname], Job::NODE['extensions'], proc { own.external })
          end
        end

        # Even where Puppet would go on with a warning, a collector must not find nothing.
        module Collector
          def evaluate
            return super if Bridge::Compile.ignores?(@type)

            Bridge.refuse("it collects exported #{@type} resources, #{format(NO_EXPORTS, @type)}")
          end
        end

        def initialize # rubocop:disable Lint/MissingSuper
          Bridge::Compile.libdir = Bridge::Settings.libdir
          Bridge.attach(Puppet::Context::TrustedInformation.singleton_class, Trusted)
          Bridge.attach(Puppet::Pops::Evaluator::Collectors::ExportedCollector, Collector)
        end

        def find(request)
          node = request.options[:use_node]
          stop('stopped' => true) unless as_assumed?
          node.add_server_facts('serverversion' => Puppet.version) # which Puppet compiles
          answer(node, Job::RUN['question']) if Job::RUN['question']
          finish(Bridge::Compile.catalog(node, Job::RULES) { super(request) })
        rescue Puppet::Error => e
          Puppet.err(Bridge.refusal) if e.is_a?(Bridge::Refusal) # the compiler or answer has logged any other
          raise
        end

        private

        # The bastion chose this host's private files by what it took these facts to be.
        def as_assumed?
          Job::RUN['assumed'].all? { |name, value| Job::RESULT['facts'].dig(*name.split('.')) == value }
        rescue TypeError
          false
        end

        def answer(node, question)
          node.sanitize
          stop('answer' => Bridge::Compile.look_up(node, Job::RULES, question))
        rescue Puppet::Error => e
          Puppet.err(e.message) unless e.is_a?(Bridge::Refusal)
          raise
        end

        def finish(catalog)
          refuse_exports(catalog)
          Job::RESULT['classes'] = catalog.classes - ['settings']
          Job::RUN['compile_only'] ? stop : catalog
        end

        def refuse_exports(catalog)
          export = catalog.resources.find { |resource| resource.exported && !Bridge::Compile.ignores?(resource.type) }
          Bridge.refuse("it exports #{export}, #{format(NO_EXPORTS, export.type)}") if export
        end

        def stop(result = {})
          Job::RESULT.update(result)
          exit 0
        end
      end
    end
  end
end
