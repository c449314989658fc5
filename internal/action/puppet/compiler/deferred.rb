# frozen_string_literal: true

module Bridge
  # Finds the files beyond the plugins that a catalog's Deferred functions need on the host: functions
  # in Puppet's language, type aliases, and the templates and files that they are given.
  module Deferred
    NAME = /\b[a-z]\w*(?:::\w+)+/i.freeze
    MODULE_FILE = %r{\b[a-z]\w*/[\w./-]+}.freeze

    class << self
      # Gives their content in Base64, by their names in the shipped tree.
      def needs(catalog)
        files = {}
        catalog.resources.each { |resource| resource.each { |_, value| search(value, files) } if resource.builtin_type? }
        files.reject { |path, _| path.end_with?('.rb') }
             .to_h { |path, text| [Bridge.in_tree(path), [text].pack('m0')] }.reject { |name, _| name.nil? }
      end

      private

      def search(value, files)
        case value
        when Array then value.each { |item| search(item, files) }
        when Hash then search(value.values, files)
        when Plain::SENSITIVE then search(value.unwrap, files)
        when Puppet::Pops::Types::TypeFactory.deferred.implementation_class
          add_named([value.name, *value.arguments.grep(String)].join(' '), files, [])
          add_named('', files, value.arguments.grep(String)) if reads_files?(value.name)
          search(value.arguments, files)
        end
      end

      def reads_files?(function)
        %w[epp template file binary_file find_file find_template].include?(function)
      end

      # Adds what a text names, and then what those files name.
      def add_named(text, files, paths)
        candidates = text.scan(NAME).flat_map { |name| definitions(name.downcase) } + paths.flat_map { |p| served(p) }
        candidates.uniq.select { |path| !files.key?(path) && File.file?(path) }.each do |path|
          code = (files[path] = File.binread(path)).dup.force_encoding('UTF-8').scrub
          add_named(code, files, code.scan(/\b(?:epp|template|file)\(\s*['"](#{MODULE_FILE})/).flatten)
        end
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
