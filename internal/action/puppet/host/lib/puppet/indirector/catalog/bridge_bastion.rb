# frozen_string_literal: true

require 'puppet/indirector/code'
require_relative '../../../bridge/files'

module Puppet
  class Resource
    class Catalog
      # Asks the bastion for the catalog, which stays in memory.
      class BridgeBastion < Puppet::Indirector::Code
        Job = Bridge::Job

        def find(request)
          raise Bridge::Refusal, Bridge.refusal if Bridge.refusal

          answer = Job.ask('facts' => Job::RESULT.delete('facts'), 'noop' => Puppet[:noop], 'digest' => Puppet[:digest_algorithm])
          exit 0 unless answer # the bastion only wanted to compile it
          catalog = read(answer, request.options[:use_node].environment)
          Bridge::Watch.unseen { Bridge::Files.start(answer) }
          catalog
        rescue Puppet::Error => e
          Puppet.err(e.message)
          raise
        end

        private

        def read(answer, environment)
          # The tree links to this folder in place of each module's functions, types, templates and files.
          answer['deferred'].each do |name, data|
            file = File.join(Bridge::SECRETS, '.code', name)
            FileUtils.mkdir_p(File.dirname(file))
            File.binwrite(file, data.unpack1('m'))
          end
          format = answer['catalog'][/"catalog_format":\s*(\d+)/, 1].to_i
          raise Puppet::Error, "it cannot read catalogs of format #{format}" if format > Catalog.new.catalog_format

          Catalog.convert_from(:rich_data_json, answer['catalog']).tap { |read| read.environment_instance = environment }
        end
      end
    end
  end
end
