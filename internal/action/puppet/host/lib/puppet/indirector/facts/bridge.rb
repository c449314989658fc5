# frozen_string_literal: true

require 'puppet/indirector/code'

module Puppet
  class Node
    class Facts
      # Keeps nothing, since the facts go back with the catalog's exports.
      class Bridge < Puppet::Indirector::Code
        def find(_request); end

        def save(_request); end
      end
    end
  end
end
