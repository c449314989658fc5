# frozen_string_literal: true

require 'puppet/parser/templatewrapper'

module Bridge
  # Refuses a compile whose result could depend on where it runs. It is started
  # only for a site that has not chosen the place.
  module Place
    CHOICES = 'so its result depends on where it is compiled; in bridge.yaml, set puppet.compile: bastion ' \
              'for what a master does, or puppet.compile: host for what puppet apply does'
    EFFECTS = { write: 'writes %s', program: 'starts a program', socket: 'uses the network',
                facter: 'asks Facter about the machine that compiles',
                machine: 'reads %s of the machine that compiles' }.freeze
    MASTERS_NAMES = %w[servername serverip serverip6].freeze
    # Either these are the same in both places, or they say nothing about the result.
    COMMON_SETTINGS = %w[storeconfigs strict strict_variables environment libdir].freeze
    COMMON_SOURCE = %r{\Apuppet:///#{Regexp.union(COMMON_MOUNTS)}(/|\z)}.freeze

    # The innermost stack frame that matches one of these shows whose code made a call.
    FUNCTION = %r{/puppet/(?:parser/)?functions/(.+)\.rb\z|/hiera/backend/(\w+_backend)\.rb\z}.freeze
    PUPPET_ITSELF = %r{/hiera/backend/eyaml[/_]|/puppet/(
      pops/(evaluator/(?!epp_)|loader|lookup/)|parser/(scope|type_loader)|util/(platform|feature|log)|
      environments\.rb|node/environment|settings[/.]
    )}x.freeze
    DECIDING = Regexp.union(FUNCTION, PUPPET_ITSELF)
    # Types, providers and libraries look at the machine as they load, to no effect on a catalog.
    LOADING = %r{/puppet/(util/autoload|metatype/manager)\.rb\z|/kernel_require\.rb}.freeze

    # Watches for the master's own variables.
    module Scope
      def variable_not_found(name, *)
        Place.check_name(name)
        super
      end

      def exist?(name)
        super.tap { |found| Place.check_name(name) unless found }
      end

      def set_server_facts(hash) # rubocop:disable Naming/AccessorMethodName
        super(hash.dup.extend(ServerFacts))
      end

      private

      def lookup_qualified_variable(name, *)
        if name.match?(/\A(::)?settings::/) && !COMMON_SETTINGS.include?(name.split('::').last)
          Place.refuse("$#{name} is a setting of the Puppet that compiles")
        end
        super
      end
    end

    # Gives a refusal the line of the variable, and not that of the last call.
    module Evaluator
      def get_variable_value(name, expression, scope)
        return super unless name.to_s.match?(/settings::|server/)

        Puppet::Pops::PuppetStack.stack(expression.file, expression.line, -> { super }, :call, [])
      end
    end

    # Watches for the same names in $server_facts.
    module ServerFacts
      %i[[] fetch dig include?].each do |method|
        define_method(method) do |name, *rest, &block|
          Place.refuse("$server_facts['#{name}'] describes a master") if MASTERS_NAMES.include?(name)
          super(name, *rest, &block)
        end
      end
    end

    # ERB reads a variable as @name, which no hook sees.
    module Template
      def result(string = nil)
        tags = (string || File.binread(file)).b.scan(/<%[^#%].*?%>/m).join
        tags.scan(/@(servername|serverip6?)\b/).flatten.each { |name| scope.lookupvar(name) }
        super
      end
    end

    class << self
      def guard(rules)
        @master_config, @unchosen = rules.values_at('master_config', 'unchosen_hiera')
        attach
        Watch.listen { |event, *about| hear(event, *about) if @compiling }
        Sources.listen { |level| check_level(level) if @compiling }
        @compiling = true
        yield.tap { |catalog| check_sources(catalog) unless @master_config }
      ensure
        @compiling = false
      end

      def refuse(deed)
        Bridge.refuse("#{deed}, #{CHOICES}") if @compiling
      end

      def check_name(name)
        name = name.delete_prefix('::')
        refuse("$#{name} describes a master") if MASTERS_NAMES.include?(name)
      end

      # Names the function that is at work, unless it is Puppet itself.
      def actor(frames = self.frames)
        nearest = frames.find { |path| path.match?(DECIDING) || Bridge.in_tree(path) }
        return if nearest.nil? || nearest.match?(PUPPET_ITSELF) || frames.any?(LOADING)

        function = frames.grep(FUNCTION).first
        function ? "the function #{function.match(FUNCTION).captures.join.gsub('/', '::')}" : nearest
      end

      private

      def attach
        Bridge.attach(Puppet::Parser::Scope, Scope)
        Bridge.attach(Puppet::Pops::Evaluator::EvaluatorImpl, Evaluator)
        Bridge.attach(Puppet::Parser::TemplateWrapper, Template)
        Machine.watch
      end

      def hear(event, about = nil, base = nil)
        about = File.absolute_path(about, base) if event == :glob
        return unless depends_on_place?(event, about)

        who = actor or return
        refuse("#{who} #{EFFECTS.fetch(event, 'reads %s outside the code').sub('%s') { about }}")
      end

      def depends_on_place?(event, path)
        return event != :lost && path != File::NULL unless Watch::READS.include?(event)

        # epp first tries a module's template as a path from the working directory, which is / in both places.
        Bridge.outside?(path) && (event != :exists || path.start_with?('/') || File.exist?(path))
      end

      # Gives the files of the callers within the compile, the innermost first.
      def frames
        caller_locations.map { |frame| frame.path.to_s }.take_while { |path| !path.end_with?('/parser/compiler.rb') }
      end

      def check_level(level)
        file = level.config.config_path.to_s
        return if file.empty? || (level.global? && @master_config)

        refuse("only the bastion has #{file}, which gives it data") if file == @unchosen && level.found?
        source = Watch.unseen { Sources.source_outside(level) }
        refuse("#{file} reads #{source} outside the code") if source
      end

      def check_sources(catalog)
        catalog.resources.reject(&:virtual?).each do |resource|
          source = Bridge.served_sources(resource).grep_v(COMMON_SOURCE).first
          refuse("#{resource} takes #{source} from a master's file server") if source
        end
      end
    end
  end
end
