# frozen_string_literal: true

require 'json'
require 'set'

# What all of bridge's hooks need: a way to attach, a way to refuse, and where the code is.
module Bridge
  SECRETS = '/run/bridge/secrets'
  # The file server has these without a fileserver.conf, and so does puppet apply.
  COMMON_MOUNTS = %w[modules plugins pluginfacts locales scripts tasks].freeze
  CLEAN = %r{\A(/[^/.][^/]*)+\z}.freeze

  # Stops a compile or an apply whose result would be wrong.
  class Refusal < Puppet::Error; end

  @places = {}
  @exits = []

  class << self
    attr_reader :refusal
    # By each folder that holds the code, with a final slash, its name in the shipped tree.
    attr_accessor :places
    # The links in the code that lead out of it, each with a final slash.
    attr_accessor :exits

    # Puts a module's methods in front of a target's. Ruby says nothing if the target
    # has no such method, and the hook would then never be called.
    def attach(target, hook)
      names = hook.instance_methods(false) + hook.private_instance_methods(false)
      missing = names.find { |name| !target.method_defined?(name) && !target.private_method_defined?(name) }
      return target.prepend(hook) unless missing

      refuse("bridge cannot work with Puppet #{Puppet.version}, in which #{target} has no method #{missing}; " \
             'upgrade bridge, or install another version of Puppet')
    end

    # The reason is kept, since the site's code may rescue the error and take a default.
    def refuse(reason)
      file, line = Puppet::Pops::PuppetStack.top_of_stack
      @refusal ||= "#{reason}#{Puppet::Util::Errors.error_location_with_space(file, line)}"
      raise Refusal, reason
    end

    # Gives a path's name in the shipped tree, or nil.
    def in_tree(path)
      full = "#{absolute(path)}/".b
      return if full.start_with?(*exits)

      places.each { |place, name| return (name + full.delete_prefix(place)).chomp('/') if full.start_with?(place) }
      nil
    end

    # A .. after a symlink leads elsewhere than its text says. identical? tells
    # whether the folder exists, and unlike exist? it is not watched.
    def absolute(path)
      return path if path.is_a?(String) && path.b.match?(CLEAN)

      folder = File.dirname(path)
      path.to_s.include?('..') && File.identical?(folder, folder) ? File.realdirpath(path) : File.absolute_path(path)
    end

    # Reports whether a path is none of the code, the secrets, the modules, Ruby and Puppet.
    def outside?(path)
      full = "#{absolute(path)}/".b
      full.start_with?(*exits) || (!in_tree(path) && !full.start_with?(*system_folders))
    end

    # Gives the sources of a resource that name a file server.
    def served_sources(resource)
      return [] unless resource.builtin_type?

      sources = resource.to_hash.select { |name, _| name.to_s.include?('source') }
      sources.values.flatten.grep(String).grep(%r{\Apuppet://})
    end

    private

    def system_folders
      @system_folders ||= [
        SECRETS, File::NULL, *$LOAD_PATH, *Gem.path, *Puppet.lookup(:current_environment).modulepath
      ].map { |folder| "#{folder}/".b }
    end
  end
end
