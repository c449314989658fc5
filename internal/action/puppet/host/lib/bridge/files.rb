# frozen_string_literal: true

require 'digest'
require 'puppet/http'

module Bridge
  # Takes the place of the master's file server. The catalog comes with the metadata that it is
  # likely to need, and content is fetched before the apply, so that it needs no connection.
  module Files
    # Code that only a provider reads, such as a fragment, stays here so that it is not sent again.
    DISK = File.join(File.dirname(Job::TREE), 'files')
    MEMORY = File.join(Job::FOLDER, 'files')
    MAX_IN_MEMORY = 1 << 20
    NOT_FOUND = Puppet::HTTP::Response.new(URI('puppet:///'), 404, 'Not Found').tap do |response|
      response.define_singleton_method(:body) { '' }
    end

    # Puppet finds its file server here.
    module Session
      def route_to(name, url: nil, **)
        name == :fileserver && Files.serves?(url&.host) ? Files : super
      end
    end

    class << self
      def start(answer)
        @names = [nil, '', 'puppet', Puppet[:server], answer['server']]
        @known = answer['metadata'].to_h
        @wanted = answer['wanted'].to_h { |file| [file['path'], file] }
        prepare(answer['wanted'])
      end

      def serves?(server)
        @names ? @names.include?(server) : false
      end

      def get_file_metadata(path:, **options)
        [nil, metadata('find', path, options)&.then { |data| Puppet::FileServing::Metadata.from_data_hash(data.dup) }]
      end

      def get_file_metadatas(path:, **options)
        [nil, (metadata('search', path, options) || []).map { |d| Puppet::FileServing::Metadata.from_data_hash(d.dup) }]
      end

      def get_file_content(path:, **)
        file = @wanted[path] || metadata('find', path, links: :follow)&.merge('path' => path)
        raise Puppet::HTTP::ResponseError, NOT_FOUND unless file&.[]('digest')

        fetch([file])
        File.open(place_of(file), 'rb') { |stored| yield stored.read(1 << 16) until stored.eof? }
      end

      private

      def prepare(wanted)
        kept = wanted.reject { |file| file['target'] }.map { |file| place_of(file) }
        Job.finally { FileUtils.rm_f(Dir.glob("#{DISK}/*") - kept) }
        FileUtils.mkdir_p([DISK, MEMORY], mode: 0o700)
        fetch(wanted.select { |file| needed?(file) })
      end

      def metadata(verb, path, options)
        question = Plain.file_question(verb, path, options.reject { |name, _| name == :environment })
        answer = @known[question] ||= Job.ask('metadata' => question)
        answer['error'] ? raise(Puppet::Error, answer['error']) : answer['found']
      end

      def needed?(file)
        target = file['target'] or return true
        return false if Puppet[:noop] && !Puppet[:show_diff]

        !File.file?(target) || (file['replace'] && !holds?(target, file))
      end

      def holds?(local, file)
        File.file?(local) && File.size(local) == file['size'] && Digest::SHA256.file(local).hexdigest == file['digest']
      end

      def place_of(file)
        File.join(file['path'].start_with?('/modules/') || file['size'] > MAX_IN_MEMORY ? DISK : MEMORY, file['digest'])
      end

      def fetch(files)
        missing = files.uniq { |file| place_of(file) }.reject { |file| stored?(file) }
        offsets = missing.to_h { |file| [file, 0] }
        receive(offsets) until offsets.empty?
        check(missing)
      end

      def stored?(file)
        holds?(place_of(file), file)
      end

      def check(files)
        damaged = files.find { |file| !stored?(file) } or return
        raise Puppet::Error, "puppet://#{damaged['path']} changed on the bastion while it was sent; run again"
      end

      # The bastion sends as much of the list as fits in one answer.
      def receive(offsets)
        pieces = Job.ask('content' => offsets.map { |file, offset| [file['path'], offset] })
        pieces.zip(offsets.keys) do |piece, file|
          size = append(file, offsets[file], piece.unpack1('m'))
          offsets.delete(file) if (offsets[file] += size) >= file['size'] || size.zero?
        end
      end

      def append(file, offset, data)
        File.open(place_of(file), offset.zero? ? 'wb' : 'ab', 0o600) { |stored| stored.write(data) }
      end
    end

    Bridge.attach(Puppet::HTTP::Session, Session)
  end
end
