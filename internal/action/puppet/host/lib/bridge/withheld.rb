# frozen_string_literal: true

module Bridge
  # Refuses to look for a file that the bastion has kept from this host. In the tree, each private
  # file is a symlink into the job's secrets, and it leads nowhere unless the host was sent the file.
  module Withheld
    PRIVATE = "#{SECRETS}/.code/"
    MAX_LINKS = 40

    class << self
      def check(path)
        return unless Bridge.in_tree(path) && File.symlink?(path) && !File.exist?(path)

        name = private_name(path) or return
        Job::RESULT['withheld'] ||= name
        Bridge.refuse("#{Job::TREE}/#{name} was kept from this host")
      end

      private

      def private_name(path)
        MAX_LINKS.times do
          target = File.readlink(path)
          return target.delete_prefix(PRIVATE) if target.start_with?(PRIVATE)

          path = File.absolute_path(target, File.realpath(File.dirname(path)))
          break unless File.symlink?(path)
        end
        nil
      end
    end

    Watch.listen { |event, path| check(path) if %i[file exists].include?(event) }
  end
end
