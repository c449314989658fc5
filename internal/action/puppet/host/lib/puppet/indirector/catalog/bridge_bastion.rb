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
          answer = ask or exit 0 # the bastion only wanted to compile it
          store(answer['deferred'])
          catalog = read(answer['catalog'], request.options[:use_node].environment)
          Bridge::Watch.unseen { Bridge::Files.start(answer) }
          catalog
        rescue Puppet::Error => e
          Puppet.err(e.message)
          raise
        end

        private

        def ask
          raise Bridge::Refusal, Bridge.refusal if Bridge.refusal

          Job.ask(facts: Job::RESULT.delete('facts'), noop: Puppet[:noop], digest: Puppet[:digest_algorithm],
                  libdir: Bridge::Settings.libdir)
        end

        # The tree links to this folder in place of each module's functions, types, templates and files.
        def store(files)
          files.each do |name, data|
            file = File.join(Bridge::SECRETS, '.code', name)
            FileUtils.mkdir_p(File.dirname(file))
            File.binwrite(file, data.unpack1('m'))
          end
        end

        def read(text, environment)
          catalog = Catalog.convert_from(:rich_data_json, text)
          format = catalog.catalog_format
          raise Puppet::Error, "it cannot read catalogs of format #{format}" if format > Catalog.new.catalog_format

          catalog.tap { catalog.environment_instance = environment }
        end
      end
    end
  end
end
