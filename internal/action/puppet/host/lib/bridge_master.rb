# frozen_string_literal: true

require 'set'
require 'puppet/parser/templatewrapper'
require_relative 'bridge_inputs'

# Warns of the uses of a master that bridge check cannot see, since they depend on
# values. It does so while the catalog compiles, and so in a dry run too.
module BridgeMaster
  # These functions take a path, which Hiera or a fact may have given.
  TAKE_PATHS = %w[file binary_file find_file template find_template epp loadyaml loadjson].to_set.freeze

  # Manifests and EPP call a function by the first of these methods, and ERB by the second.
  module Evaluator
    def call_function(name, args, expression, scope)
      BridgeMaster.warn_of_paths(name, args, *extract_file_line(expression)) if BridgeMaster.watched?(name, scope)
      super
    end

    def external_call_function(name, args, scope)
      BridgeMaster.warn_of_paths(name, args) if BridgeMaster.watched?(name, scope)
      super
    end
  end

  # Puppet warns of an unknown variable everywhere but in ERB's @name.
  module Template
    def result(string = nil)
      tags = (string || File.binread(file)).b.scan(/<%[^#%].*?%>/m).join
      tags.scan(/@(servername|serverip6?)\b/).flatten.each do |name|
        next if catch(:undefined_variable) { scope.lookupvar(name).then { true } }

        BridgeMaster.warn("#{file || 'an inline template'}: #{name} described the master, and is now undefined; " \
                          'set the value in Hiera')
      end
      super
    end
  end

  @said = Set.new

  class << self
    # A Deferred function has another kind of compiler, and always ran on the host.
    def watched?(function, scope)
      TAKE_PATHS.include?(function.to_s) && scope.compiler.is_a?(Puppet::Parser::Compiler)
    end

    def warn_of_paths(function, args, file = nil, line = nil)
      args.flatten.grep(String).each do |path|
        next if !path.start_with?('/') || path.start_with?('/run/bridge/') || BridgeInputs.in_tree(path)

        warn("#{function} read #{path} on the master, and now reads it on this host; move the file into a module, " \
             "or its text into Hiera#{Puppet::Util::Errors.error_location_with_space(file, line)}")
      end
    end

    def warn(text)
      Puppet.warning(text) if @said.add?(text)
    end
  end

  Puppet::Pops::Evaluator::EvaluatorImpl.prepend(Evaluator)
  Puppet::Parser::TemplateWrapper.prepend(Template)
end
