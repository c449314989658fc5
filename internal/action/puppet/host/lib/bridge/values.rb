# frozen_string_literal: true

require 'puppet/transaction'

module Bridge
  # Notes the old and new value of each property that changes, for a diff. They are in the
  # words of the resource's type, which knows what to hide. The report has them only raw.
  module Values
    # Puppet checks and changes each resource here.
    module Harness
      def evaluate(resource)
        super.tap { |status| Values.note(resource, status) if Puppet[:show_diff] && resource.catalog&.host_config? }
      end
    end

    class << self
      def note(resource, status)
        values = status.events.flat_map { |event| of(resource, event) }
        (Job::RESULT['values'] ||= {})[text(resource.ref)] = values if values.any?
      rescue StandardError
        nil # its message stands in
      end

      private

      # A checksum would let a reader guess at content that is not to be shown.
      def of(resource, event)
        property = resource.parameter(event.property.to_sym)
        return [] if content?(property)
        return [value(resource.parameter(:command))] if resource.type == :exec

        changed = value(property).merge(old: shown(property, property.is_to_s(event.previous_value)))
        [changed, *(made_with(resource) if property.name == :ensure && event.previous_value == :absent)]
      end

      # Puppet has one event for a resource that it makes.
      def made_with(resource)
        others = resource.properties.select { |own| own.name != :ensure && own.should && !content?(own) }
        others.map { |own| value(own) }
      end

      def content?(property)
        property.resource.type == :file && %i[content checksum_value].include?(property.name)
      end

      def value(param)
        wanted = param.respond_to?(:should) ? param.should_to_s(param.should) : Array(param.value).join(' ')
        { name: param.name, new: shown(param, wanted) }
      end

      def shown(param, value)
        text(param.sensitive ? '[redacted]' : value)
      end

      def text(value)
        value.to_s.dup.force_encoding('UTF-8').scrub
      end
    end

    Bridge.attach(Puppet::Transaction::ResourceHarness, Harness)
  end
end
