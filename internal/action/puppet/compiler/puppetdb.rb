# frozen_string_literal: true

module Bridge
  # Lists what a master would send to PuppetDB.
  module PuppetDB
    def self.stored(_catalog)
      { trusted: Puppet.lookup(:trusted_information).to_h }
    end
  end
end
