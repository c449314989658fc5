# frozen_string_literal: true

module Bridge
  # Looks at what the host's Puppet agent has left, or is still doing.
  module Agent
    MEMO = File.join(Puppet[:statedir], 'bridge_agent.json')
    STATE = Settings.own(:statefile, '$statedir/state.yaml')
    REPORT = Settings.own(:lastrunreport, '$statedir/last_run_report.yaml')
    COMMAND = %r{\A([^\0]*\0)?([^\0]*/)?puppet[\0 ]agent[\0 :]}.freeze
    REMEDY = 'stop it, and remove it from any manifest that keeps it running'

    class << self
      # Gives the evidence that an agent still applies, or nil.
      def still_applies
        ran = ran_lately
        return "puppet agent is running; #{REMEDY}" if running?

        "puppet agent last ran at #{Time.at(ran).utc.strftime('%FT%TZ')}; #{REMEDY}" if ran
      end

      # bridge does not use the agent's certificate, so the host may get another node or other data
      # without any error.
      def warn_of_certificate
        files = Dir.glob("#{Puppet[:certdir]}/*.pem").grep_v(%r{/ca\.pem\z})
        own = files.find { |file| File.basename(file, '.pem') == Puppet[:certname] }
        return warn_of_extensions(own) if own
        return if files.empty?

        Puppet.warning("its agent had the certname #{File.basename(files.first, '.pem')}, which node blocks and " \
                       'Hiera no longer see; give it that name in the inventory, or remove the certificate from ' \
                       "#{Puppet[:certdir]}")
      end

      # Gives what was last known of a resource: own, or the agent's record if that is later.
      # The agent's file is slow to read, so its date is tried first.
      def later_state(name, own)
        return own unless File.exist?(STATE) && File.mtime(STATE).to_i > own[:checked].to_i

        [own, (@state ||= read_state(STATE))[name] || {}].max_by { |state| state[:checked].to_i }
      end

      # Reads a file of what Puppet knows of resources. A block may parse another format than its own.
      def read_state(file)
        return {} unless File.size?(file)

        (block_given? ? yield : Puppet::Util::Yaml.safe_load_file(file, [Symbol, Time])).to_hash
      rescue StandardError
        Puppet.warning("#{file} cannot be read, so resources with a schedule may run again in their period, " \
                       'and audited ones start afresh')
        {}
      end

      private

      def warn_of_extensions(file)
        Puppet::SSL::Oids.register_puppet_oids
        Puppet::SSL::Certificate.from_s(File.read(file)).custom_extensions.each do |extension|
          name, value = extension.values_at('oid', 'value')
          next if Job::NODE['extensions'].key?(name)

          Puppet.warning("its agent's certificate has the extension #{name}, which $trusted now lacks; " \
                         "add puppet_extensions: {#{name}: #{value}} for it to the inventory")
        end
      rescue OpenSSL::OpenSSLError
        nil # no agent could have used it either
      end

      # An agent in a container belongs to another host.
      def running?
        Dir.glob('/proc/[0-9]*').any? do |process|
          File.binread("#{process}/cmdline").match?(COMMAND) && File.identical?("#{process}/root", '/')
        rescue SystemCallError
          false
        end
      end

      # bridge writes neither of these files.
      def last_run
        [STATE, REPORT].select { |file| File.exist?(file) }.map { |file| File.mtime(file).to_f }.max || 0
      end

      # Gives the time of the agent's last run, if that was since bridge last looked. An agent that
      # runs less often than bridge counts until it has missed two of the runs that it was seen to make.
      def ran_lately
        ran = last_run
        last, seen, gap = recall
        return (ran if Time.now.to_f < ran + (2 * gap.to_f)) if ran == last

        remember([ran, !last.nil?, (ran - last if seen)])
        ran if last && ran > last
      rescue SystemCallError
        nil
      end

      # Gives the agent's last run as bridge knows it, whether bridge saw it happen, and the gap before it.
      def recall
        memo = JSON.parse(File.read(MEMO))
        memo.is_a?(Array) && memo[0].is_a?(Numeric) && (memo[2] || 0).is_a?(Numeric) ? memo : []
      rescue Errno::ENOENT, JSON::ParserError
        []
      end

      def remember(memo)
        Puppet::FileSystem.replace_file(MEMO, 0o600) { |file| file.write(JSON.generate(memo)) } unless Job::RUN['dry']
      end
    end
  end
end
