# frozen_string_literal: true

module Bridge
  # Gives a compile its host's secrets, and collects each secret text that it meets, for the mask.
  module Secrets
    BUILT_IN = %w[yaml_data json_data hocon_data eyaml_lookup_key].freeze
    LAYER = "#{SECRETS}/.hiera.yaml"

    # Puts the secrets folder in front of the master's global layer.
    module Config
      def configured_data_providers(invocation, layer, *)
        return super if config_path.to_s == LAYER || layer.place != 'Global' || !Secrets.layered

        @secrets ||= Puppet::Pops::Lookup::HieraConfig.create(invocation, Pathname(LAYER), layer)
        @secrets.configured_data_providers(invocation, layer) + super
      end
    end

    # Collects what a site's own Hiera backend returns. A module's backend is left out, since it holds
    # only defaults. So is a value that a level has copied from the repository.
    module Backend
      def unchecked_key_lookup(key, *)
        outer = Secrets.key
        Secrets.key = key.root_key
        return super if BUILT_IN.include?(function_name) || module_name

        @bridge_read ||= Set.new
        Private.noting(@bridge_read) { super }.tap { |value| Secrets.add_found(value, @bridge_read) }
      ensure
        Secrets.key = outer
      end
    end

    # Sees each Sensitive value.
    module Sensitive
      def initialize(value)
        super
        Secrets.add(value)
      end
    end

    # Sees each value that hiera-eyaml decrypts. bridge's own key is hidden from this
    # process, so bridge tries it. The keys that the hierarchy names come second.
    module Eyaml
      def encrypted_value(format, method, cipher, *rest)
        Choices.decrypting
        text, why_not = Secrets.decrypt(cipher) if method.casecmp?('PKCS7')
        token = text ? new(format, text, nil, cipher, *rest) : Watch.unseen { super }
        token.tap { Secrets.add_found(token.plain_text) }
      rescue StandardError => e
        raise why_not ? "#{why_not}; nor did the hierarchy's own key work: #{e.message}" : e
      end
    end

    class << self
      attr_reader :layered
      # The one that is being looked up.
      attr_accessor :key

      def texts
        @texts ||= Set.new
      end

      # Leaves out what is written in some public files.
      def add(value, files = [])
        case value
        when String, Numeric then texts << value.to_s unless Private.written_in?(files, value.to_s)
        when Hash then add(value.values, files)
        when Array then value.each { |item| add(item, files) }
        end
      end

      def add_found(value, files = [])
        add(value, files) unless key == 'lookup_options' || @public.include?(key)
      end

      # Puts the host's files of the secrets folder where a host would have them, for the length of a block.
      def given(request)
        texts.clear
        @public = request['public_keys']
        @has_key = request['eyaml_key']
        write(request['secrets'])
        Puppet[:hiera_config] = request['hiera_config'] if request['hiera_config']
        yield
      ensure
        Watch.unseen { FileUtils.rm_rf(Dir.children(SECRETS).map { |name| File.join(SECRETS, name) }) }
      end

      def decrypt(cipher)
        [Channel.ask(decrypt: cipher).unpack1('m')] if @has_key
      rescue Puppet::Error => e
        [nil, e.message]
      end

      private

      def write(files)
        files.each do |name, data|
          FileUtils.mkdir_p(File.dirname(File.join(SECRETS, name)))
          File.binwrite(File.join(SECRETS, name), data.unpack1('m'))
        end
        @layered = File.exist?(LAYER)
      end
    end

    lookup = Puppet::Pops::Lookup
    Bridge.attach(lookup::HieraConfig, Config)
    Bridge.attach(Plain::SENSITIVE, Sensitive)
    [lookup::DataHashFunctionProvider, lookup::LookupKeyFunctionProvider, lookup::DataDigFunctionProvider]
      .each { |provider| Bridge.attach(provider, Backend) }
    if Puppet.features.hiera_eyaml?
      require 'hiera/backend/eyaml/parser/parser'
      Bridge.attach(Hiera::Backend::Eyaml::Parser::EncToken.singleton_class, Eyaml)
    end
  end
end
