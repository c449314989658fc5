# frozen_string_literal: true

require 'io/wait'
require 'json'

module Bridge
  # The connection to bridge. The site's code cannot reach it through standard input or output.
  module Channel
    class << self
      # Gives the first value that bridge sends. It is read byte by byte, so that the rest is left for a
      # fork.
      def open
        @input = $stdin.dup
        @output = $stdout.dup.tap { |output| output.sync = true }
        $stdin.reopen(File::NULL)
        $stdout.reopen($stderr)
        line = +''
        line << @input.sysread(1) until line.end_with?("\n")
        JSON.parse(line.force_encoding('UTF-8'))
      end

      def request_waits?
        @input.wait_readable
      end

      # Ends the process if bridge has gone.
      def receive
        JSON.parse(@input.gets || exit!(1), max_nesting: false)
      end

      def reply(value)
        @output.puts(JSON.generate(value, max_nesting: false))
      end

      def ask(question)
        reply(question)
        answer = receive
        answer['error'] ? raise(Puppet::Error, answer['error']) : answer['answer']
      end
    end
  end
end
