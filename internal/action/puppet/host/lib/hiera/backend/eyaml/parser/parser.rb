# frozen_string_literal: true

require 'digest'
require 'json'

class Hiera
  module Backend
    # Stands in for the hiera-eyaml gem under Puppet's own eyaml_lookup_key. The
    # bastion has decrypted this host's values, so the host needs no key.
    module Eyaml
      # The keys that hiera.yaml names are not needed.
      module Options
        def self.set(_options) end
      end

      module Parser
        # Finds a value's text by the digest of its encrypted form.
        module ParserFactory
          Token = Struct.new(:to_plain_text)
          ENCRYPTED = /ENC\[([A-Z][A-Z0-9_]+,|MI)/.freeze
          SENT = JSON.parse(File.read('/run/bridge/secrets/eyaml.json'))

          def self.hiera_backend_parser
            self
          end

          def self.parse(value)
            return [Token.new(value)] unless ENCRYPTED.match?(value)

            text = SENT['values'].fetch(Digest::SHA256.hexdigest(value)) { raise SENT['withheld'] }.unpack1('m')
            text.force_encoding('UTF-8').valid_encoding? || text.force_encoding('BINARY')
            [Token.new("#{text}\r\n")] # the caller drops one line end, as the bastion already has
          end
        end
      end
    end
  end
end
