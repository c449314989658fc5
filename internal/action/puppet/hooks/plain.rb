# frozen_string_literal: true

module Bridge
  # Turns Puppet's values into those that JSON can hold.
  module Plain
    SENSITIVE = Puppet::Pops::Types::PSensitiveType::Sensitive

    class << self
      # Gives a value as text if JSON has no such type. A block says what becomes of a Sensitive one.
      def of(value, &sensitive)
        case value
        when Hash then value.to_h { |key, item| [of(key).to_s, of(item, &sensitive)] }
        when Array then value.map { |item| of(item, &sensitive) }
        when SENSITIVE then sensitive ? yield(value) : value.to_s
        else scalar(value)
        end
      end

      # Gives the key under which both sides know a question to the file server.
      def file_question(verb, path, options)
        [verb, path, options.compact.to_h { |name, v| [name.to_s, v.is_a?(Array) ? v : v.to_s] }.sort.to_h]
      end

      private

      def scalar(value)
        return value.to_s if value.is_a?(Puppet::Resource) || (value.is_a?(Float) && !value.finite?)

        Puppet::Pops::Serialization::ToStringifiedConverter.convert(text(value))
      end

      # Ruby marks some text as binary, such as the host's name and addresses, and
      # Puppet would give that in Base64. A master got its facts as UTF-8.
      def text(value)
        return value unless value.is_a?(String)

        utf8 = value.dup.force_encoding('UTF-8')
        utf8.valid_encoding? ? utf8 : value.b
      end
    end
  end
end
