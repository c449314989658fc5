# frozen_string_literal: true

require 'yaml'

module Bridge
  # Collects the texts in the files that a compile reads outside the code, such as a master's private
  # data and the passwords that functions keep there. Those who may read the code may not know them.
  module Private
    MAX_FILE = 1 << 20

    class << self
      # Gives those of the files in a trace in Base64, apart from the values of some keys.
      def texts(trace, public_keys)
        files = trace.split("\0").filter_map { |entry| entry[/\Aoutside \d+ (.*)/m, 1] }
        texts = Watch.unseen { files.flat_map { |file| read(file, public_keys) } }
        texts.uniq.map { |text| [text].pack('m0') }
      end

      private

      def read(file, public_keys)
        return [] unless File.file?(file) && File.readable?(file) && File.size(file) <= MAX_FILE

        text = File.binread(file)
        data = parse(text) if file.match?(/\.(ya?ml|json)\z/) || text.start_with?('---')
        data ? leaves(data.is_a?(Hash) ? data.reject { |key, _| public_keys.include?(key) } : data) : [text]
      end

      def parse(text)
        YAML.safe_load(text.dup.force_encoding('UTF-8'), permitted_classes: [Symbol], aliases: true)
      rescue Psych::Exception
        nil
      end

      def leaves(value, seen = Set.new.compare_by_identity)
        return [value.to_s] unless value.is_a?(Enumerable)
        return [] unless seen.add?(value)

        (value.is_a?(Hash) ? value.values : value).flat_map { |item| leaves(item, seen) }
      end
    end
  end
end
