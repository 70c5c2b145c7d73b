model_list:
  - model_name: my-model
    litellm_params:
      model: openai/my-model
      api_base: os.environ/OPENAI_BASE_URL
      api_key: os.environ/OPENAI_API_KEY
litellm_settings:
  use_chat_completions_url_for_anthropic_messages: true
