# frozen_string_literal: true

module Bridge
  # Gives Puppet the settings that its agent had, and then those that bridge needs. They are
  # set here and not by flags, since Puppet refuses a flag for a setting that it has dropped.
  module Settings
    NEEDED = {
      data_binding_terminus: 'hiera', use_cached_catalog: false, resubmit_facts: false,
      storeconfigs: !Job::RULES['masterless']
    }.freeze
    # Under [agent], these say how to reach a master.
    OF_A_MASTER = %i[node_terminus node_cache_terminus default_file_terminus].freeze

    class << self
      def apply
        take_the_agents
        NEEDED.each { |name, value| force(name, value) }
        force(:exclude_unchanged_resources, false) unless "#{Puppet[:tags]}#{Puppet[:skip_tags]}".empty?
        force(:lastrunfile, "#{Job::FOLDER}/summary.yaml") if Job::RUN['dry']
        [Puppet::Resource::Catalog, Puppet::Node::Facts].each { |stored| stored.indirection.cache_class = nil }
      end

      # The setting is bridge's folder, so that the plugins of an old master are not loaded. This is the host's own.
      def libdir
        own(:libdir, '$vardir/lib')
      end

      # Gives the value that the agent has for a setting which bridge replaces.
      def own(name, default)
        value = %i[agent user main].filter_map { |section| Puppet.settings.set_in_section(name, section) }.first
        (value || default).gsub(/\$\{?(\w+)\}?/) { Puppet[Regexp.last_match(1)] }
      end

      def force(name, value)
        Puppet.settings.patch_value(name, value, :cli) if Puppet.settings.valid?(name)
      end

      private

      # puppet apply reads [user] where the agent read [agent].
      def take_the_agents
        settings = Puppet.settings
        own = settings.searchpath_values(Puppet::Settings::SearchPathElement.new(:agent, :section)) or return
        names = settings.each_key.select { |name| own.include?(name) } - OF_A_MASTER
        names.each { |name| Puppet[name] = own.lookup(name) if settings.set_by_cli(name).nil? }
        FileUtils.mkdir_p(Puppet[:statedir], mode: 0o755)
      end
    end
  end
end
