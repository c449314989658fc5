# frozen_string_literal: true

require 'json'
require 'puppet/indirector/code'
require 'puppet/resource/catalog'

module Puppet
  class Resource
    class Catalog
      # Answers a question about the node in place of a catalog, so nothing is applied.
      class BridgeQuestion < Puppet::Indirector::Code
        JOB = ENV.fetch('BRIDGE_JOB')

        def find(request)
          node = request.options[:use_node]
          question = JSON.parse(File.read("#{JOB}/question.json"))
          answer = question['key'] ? look_up(node, question) : node.facts.values
          File.write("#{JOB}/report", JSON.generate(answer))
          exit 0
        end

        private

        # The manifest is compiled first, since a hierarchy may use its variables.
        def look_up(node, question)
          compiler = Puppet::Parser::Compiler.new(node)
          answer = { 'compile_error' => compile(compiler, node) }
          scopes = compiler.topscope.instance_variable_get(:@class_scopes).values
          scope = scopes.find { |s| s.resource&.type == 'Node' } || compiler.topscope
          Puppet.override(compiler.context_overrides) { answer.merge(search(scope, question)) }
        end

        def compile(compiler, node)
          node.trusted_data || node.sanitize
          compiler.compile
          nil
        rescue Puppet::Error => e
          e.message
        end

        def search(scope, question)
          explainer = Puppet::Pops::Lookup::Explainer.new(false, false)
          invocation = Puppet::Pops::Lookup::Invocation.new(scope, {}, {}, explainer)
          absent = Object.new
          value = Puppet::Pops::Lookup.lookup(question['key'], nil, absent, true, question['merge'], invocation)
          found = !absent.equal?(value)
          { 'found' => found, 'value' => (plain(value, question['reveal']) if found), 'explain' => explainer.explain }
        end

        def plain(value, reveal)
          case value
          when Hash then value.to_h { |key, item| [key.to_s, plain(item, reveal)] }
          when Array then value.map { |item| plain(item, reveal) }
          when Puppet::Pops::Types::PSensitiveType::Sensitive then sensitive(value, reveal)
          when Numeric, true, false, nil then value
          else value.to_s.dup.force_encoding('UTF-8').scrub
          end
        end

        def sensitive(value, reveal)
          reveal ? plain(value.unwrap, reveal) : value.to_s
        end
      end
    end
  end
end
