# frozen_string_literal: true

require 'date'
require 'yaml'

module Bridge
  # Tells the files that any reader of the repository knows from the others, such as a master's private
  # data and the passwords that functions keep on the bastion, and collects the texts in them.
  module Private
    MAX_FILE = 1 << 20
    DATA = /\.(e?ya?ml|json)\z/.freeze
    PROGRAM = /\.(rb|erb|epp)\z/.freeze
    ASSIGNED = /\$\w+\s*=\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")/m.freeze

    @touched = Set.new
    @readers = []
    @literals = {}

    class << self
      # Takes the names of the private files and folders in the tree.
      def start(names)
        @names = names.to_set(&:b)
        Watch.listen { |event, path| hear(event, Bridge.absolute(path)) if %i[file write].include?(event) }
      end

      # Gives the texts of the private files that were used in Base64, apart from the values of some keys.
      def texts(trace, public_keys)
        files = trace.split("\0").filter_map { |entry| entry[/\Aoutside \d+ (.*)/m, 1] } | @touched.to_a
        texts = Watch.unseen { files.flat_map { |file| read(file, public_keys) } }
        texts.uniq.map { |text| [text].pack('m0') }
      end

      # Adds to a set the public data files that a block reads.
      def noting(files)
        @readers.push(files)
        yield
      ensure
        @readers.pop
      end

      # Reports whether a text is a whole value in one of those.
      def written_in?(files, text)
        files.any? { |file| (@literals[file] ||= Watch.unseen { read(file, []).to_set }).include?(text) }
      end

      private

      def hear(event, path)
        name = Bridge.in_tree(path) or return hear_outside(event, path)
        if private?(name)
          @touched << path unless path.match?(PROGRAM)
        elsif path.match?(DATA)
          @readers.last&.add(path)
        end
      end

      # The trace has what is read there.
      def hear_outside(event, path)
        @touched << path if event == :write && Bridge.outside?(path)
      end

      def private?(name)
        name = File.dirname(name) until name == '.' || @names.include?(name.b)
        name != '.'
      end

      def read(file, public_keys)
        return [] unless File.file?(file) && File.readable?(file) && File.size(file) <= MAX_FILE

        text = File.binread(file)
        file.end_with?('.pp') ? assigned(text) : values(file, text, public_keys)
      end

      def assigned(manifest)
        manifest.scan(ASSIGNED).flatten.compact.flat_map { |text| [text, text.gsub(/\\(['"\\$])/, '\1')] }
      end

      def values(file, text, public_keys)
        data = parse(text) if file.match?(DATA) || text.start_with?('---')
        data = data.reject { |key, _| public_keys.include?(key) } if data.is_a?(Hash)
        leaves(data || text)
      end

      def parse(text)
        YAML.safe_load(text.dup.force_encoding('UTF-8'), permitted_classes: [Symbol, Date, Time, Regexp], aliases: true)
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
