user: someone
#ENC[AES256_GCM,data:9Vpu34A=,iv:cS1fsTBxYrh03hoXZiSsCIEjtcTvNaTlC2pFxW5vU6E=,tag:uspZAi7y74plC+YJ9Qwk6g==,type:comment]
password: ENC[AES256_GCM,data:AYDvkLPifMlmTEtD,iv:AYf/Liq91UE5rcYMw5zR3f+bWSTUuyBjus4hRmwTAIg=,tag:B0svFkYPN7TZ/momDfnAyQ==,type:str]
port: ENC[AES256_GCM,data:YPCC1Q==,iv:e4aPxvhyZHQ9xlFMJ17fLI6mAVVqhSi4xVQKfMbSmRU=,tag:uieQspjCEldzePrP8ZC+Ow==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSArNTNrSUltNWNZdTBZTHJL
            S3NCUFJmeGNZcGpVcFJ6UjhQNGRhRUVhdmhvCnVsbW15VWJiOERTbWg4UEM5NHhV
            WjV1bTVva2lWVStCaHhESmdHSm9JNFEKLS0tIFJSR1E5NEprS0xNdCtyT3R5azlT
            ZHZtTGR3eExVckw5bTU2VXJ2aGRLYVkKrHWO5VKs36LaNfaABRIZohIbqesjOkbH
            cOepRbQsYERHsWwuZ2lTg12nk/FnWdZEhTqDvQZqBTKwm3Qm0rDopQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBIdTd6R0V1ZlFwSzcxa25s
            cDdJeGdNL0NaU1BOaENncmRyejVOZExJVkJ3CmNXUmg4MVNLeVNYUlJ0ZWZoY1ZX
            RC91TzljYnJsTktLRVl6VHYwdDJIK1UKLS0tIGVabVUrb2RDOFNSV2lYeVdtOHQ3
            OGNDUGJRQkJyeDJaNy8rVEt0MTNwdmcKNOeOK130CJ7w0KwXXqY/jbdJNwCH9dZx
            0qKjGyLtjzp5OlAKfcCJwzGngCwZ0IixbvXQLE45RHhpkKPLEftWbg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:52Z"
    mac: ENC[AES256_GCM,data:gmfL1ZSDJnODY2tBz9EaLUrX6QYexiNxmIQJUrUoF1H42XbsU7pgb3aYEOSW0UXJNQVjlyKrkcpLqGplXpJ8m66n0PPHI3vWtdfzTdu0CzOQGpTr3jTZrx1e5C5U9N8IgX2l6Oixc/r9MiK5GUlJsJZlRwMp6AcpCzo81YxNWZs=,iv:R4aTcM/ThaM3F+9Tbfxfs593TX5OI1sZLw5OicDhgUQ=,tag:+LXgqOm9dqYBNOpBF5Wn9g==,type:str]
    mac_only_encrypted: true
    unencrypted_suffix: ser
    version: 3.13.1
