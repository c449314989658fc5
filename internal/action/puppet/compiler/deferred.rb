# frozen_string_literal: true

module Bridge
  # Finds the files beyond the plugins that a catalog's Deferred functions need on the host: functions
  # in Puppet's language, type aliases, and the templates and files that they are given.
  module Deferred
    NAME = /\b[a-z]\w*(?:::\w+)+/i.freeze
    READERS = %w[epp template file binary_file find_file find_template].freeze
    READS = %r{\b(?:#{READERS.join('|')})\(\s*['"]([a-z]\w*/[\w./-]+)}.freeze

    class << self
      # Gives their content in Base64, by their names in the shipped tree.
      def needs(catalog)
        files = {}
        values = catalog.resources.select(&:builtin_type?).map(&:to_hash)
        calls_in(values).each { |call| add_for(call, files) }
        files.reject { |path, _| path.end_with?('.rb') }.to_h { |path, text| [Bridge.in_tree(path), [text].pack('m0')] }
      end

      private

      def calls_in(value)
        case value
        when Array then value.flat_map { |item| calls_in(item) }
        when Hash then calls_in(value.values)
        when Plain::SENSITIVE then calls_in(value.unwrap)
        when Puppet::Pops::Types::TypeFactory.deferred.implementation_class then [value, *calls_in(value.arguments)]
        else []
        end
      end

      def add_for(call, files)
        texts = call.arguments.grep(String)
        add(texts.flat_map { |path| served(path) }, files) if READERS.include?(call.name)
        add(named_in(call.name), files)
        add(named_in(texts.first.to_s), files) if call.name == 'inline_epp'
      end

      # Adds some files, and then what they name.
      def add(paths, files)
        paths.each do |path|
          next if files.key?(path) || !Bridge.in_tree(path) || !File.file?(path)

          files[path] = File.binread(path)
          add(named_in(files[path]), files)
        end
      end

      def named_in(text)
        code = text.dup.force_encoding('UTF-8').scrub
        code.scan(NAME).flat_map { |name| definitions(name.downcase) } + code.scan(READS).flat_map { |(p)| served(p) }
      end

      def definitions(name)
        owner, *rest = name.split('::')
        within(owner, "functions/#{rest.join('/')}.pp", "types/#{rest.join('/')}.pp",
               "lib/puppet/functions/#{name.gsub('::', '/')}.rb")
      end

      def served(path)
        owner, rest = path.split('/', 2)
        rest && !rest.include?('..') ? within(owner, "templates/#{rest}", "templates/#{rest}.epp", "files/#{rest}") : []
      end

      def within(owner, *names)
        found = Puppet.lookup(:current_environment).module(owner) unless owner.empty?
        found ? names.map { |name| File.join(found.path, name) } : []
      end
    end
  end
end
