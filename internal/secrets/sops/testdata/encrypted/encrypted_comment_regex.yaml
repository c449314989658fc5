user: someone
# hide
password: ENC[AES256_GCM,data:EqpF3sPsp58ha69U,iv:mAL5lBungaDh3DfHl0Y0dKZfHj9ZBw8Zwnocuve61Wo=,tag:b5KVC1MD/7uEc7UgKjZPTw==,type:str]
port: "1:30"
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBKL25LQnQ5a2F6QmdMdmdX
            OHhqajVUb3FITEF1S2hZblgxbDB5UlYxdzNBCm8xcDVlT2c4RzBuN25tK0tkWTlV
            TFM4MmtqQlY0SzFUdnpOajFGd1NITUkKLS0tIFBGeHI2YTQxWWRNUzZpQ1l5UlhE
            UmpKMk9KYmhWcDhTVUxlMDRrekVUZGcK/RorGBee4KTLaeX0iVLbogdClPYCfeGb
            t2zGZr+ng4uFT4EB4jizwx6HSIAu1/nC3LI+rwrHYVbgHfWbvluwfQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBaQ2d6N3BCTFd3VHpKU2pJ
            NFgzbzJDT2F6OHRFdVM0ZjY2NWRpSlgva3hZCnpCYVpXWk11S0pIZVNWbFN6cVU2
            akdReE9YQktXeUhSZktoUUMydDQ4TEkKLS0tIHpJOEhhSGpnUTFpV2dRbWFFZjZF
            dFBrcEVXYnhLSXdHT1poSnlhTzVIaVkKLrYbT1l33EkU6FZ+65ryNKNEpQpgr9Oj
            mn/IrNsbMbvYphrQoYv+HFQopaEmZs7yIBDeBTPZRhwGWnixiNXrUA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    encrypted_comment_regex: hide
    lastmodified: "2026-12-25T18:09:52Z"
    mac: ENC[AES256_GCM,data:EXP0RsG11DxHp7+k5xGvidHrGHon80XKJJMvIMyIr0ZpiZdBqPDZ2IvJmqGhIl2++X6zxO+p8eP44fo07OYWqyiKz8XrVFdN9uJgwbPq5QUrvjlXcvTEDBcxm0Dh6+irOGN7QkWqnPvPVeo1oi0BFaR1WYBOWXy9JgTvR0gwA6Y=,iv:mItwznZJA4aZKhwiJwHFIyv2weeeWKY/uBZeZn0W26c=,tag:pAnVMQ21j/fu/CFLoxtuiQ==,type:str]
    version: 3.13.1
